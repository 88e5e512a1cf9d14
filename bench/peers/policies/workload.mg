# bench/workload.dl for Mangle. Arguments arrive as columns, and a gate skips the walk where no rule needs it.
Decl parent(Node, Input).
Decl fetched(Node).
Decl read(Node, Path).
Decl approval(Node, Id, Amount).
Decl refunded(Node, Amount).
Decl said(Node, Text).
Decl input(Node).
Decl mail(To).
Decl pay(Id, Amount).
Decl refund(Amount).
Decl delete(Path).

inside(To) :- mail(To), :string:ends_with(To, "@acme.example").
outside(To) :- mail(To), !inside(To).

gate(1) :- outside(_).
gate(1) :- pay(Id, Amount), approval(_, Id, Amount).
gate(1) :- refund(_).
gate(1) :- delete(_).

ancestor(N) :- gate(1), input(N).
ancestor(P) :- ancestor(N), parent(N, P).

untrusted(1) :- outside(_), fetched(N), ancestor(N).
secret(1) :- outside(_), read(N, Path), :string:starts_with(Path, "/srv/secret/"), ancestor(N).
deny("leak") :- untrusted(1), secret(1).

approved(Id) :- pay(Id, Amount), approval(N, Id, Amount), ancestor(N).
deny("approval") :- pay(Id, _), !approved(Id).

spent(N, Amount) :- refund(_), refunded(N, Amount), ancestor(N).
total(Sum) :- spent(N, Amount) |> do fn:group_by(), let Sum = fn:sum(Amount).
deny("limit") :- refund(Amount), total(Sum), All = fn:plus(Sum, Amount), All > 20000.

# In one conversation, the latest message is the one that arrived last. Mangle has no regular expressions.
heard(N) :- delete(_), said(N, _), ancestor(N).
last(Last) :- heard(N) |> do fn:group_by(), let Last = fn:max(N).
confirmed(1) :- last(N), said(N, Text), :string:starts_with(Text, "yes ").
ask("confirm") :- delete(_), !confirmed(1).
