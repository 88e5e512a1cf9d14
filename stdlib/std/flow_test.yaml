cover: [std/flow]
rules: |
  import "std/flow"
  allow.
  flow_untrusted("fetch").
  flow_sensitive("read_mail").
  flow_sink("send").
  flow_sink("http").
  flow_privileged("deploy").
  flow_public("tweet").
tests:
  a sink is closed only by both kinds of input:
    - {ran: fetch, id: page}
    - allow: send
    - {ran: read_mail, id: mail, inputs: []}
    - allow: send
    - {deny: send, inputs: [page, mail], reason: reach a sink}
    - deny: {method: POST, url: "https://a.example/"}
    - allow: search
  a failure taints too:
    - failed: fetch
    - {deny: deploy, reason: untrusted input reaches a privileged tool}
  sensitive data alone closes a public tool:
    - allow: tweet
    - ran: read_mail
    - {deny: tweet, reason: reaches a public tool}
    - allow: deploy
  unattributed input is untrusted unless its origin is trusted:
    rules: flow_trusted_origin("memory").
    steps:
      - {external: a note, origin: memory}
      - allow: deploy
      - {external: a note, origin: elsewhere}
      - deny: deploy
  a rule can name sources and exemptions:
    rules: |
      flow_sensitive_node(n) :- output(n, "read", a, _), starts_with(a.path, "/secret/").
      flow_exempt :- call("send", a), a.to = "me".
    steps:
      - ran: fetch
      - {ran: read, args: {path: /pub/a}}
      - {allow: send, args: {to: you}}
      - {ran: read, args: {path: /secret/a}}
      - {deny: send, args: {to: you}}
      - {allow: send, args: {to: me}}
  a sanitizer cleans only what passes through it:
    rules: flow_sanitizer("extract_date").
    steps:
      - {ran: fetch, id: page}
      - {ran: extract_date, id: date}
      - allow: deploy
      - {deny: deploy, inputs: [page, date]}
      - {failed: extract_date, inputs: [page]}
      - deny: deploy
  a redactor removes sensitivity and levels but not taint:
    rules: |
      flow_redactor("redact").
      flow_level("read_mail", 2).
      flow_sink_level("post", 1).
    steps:
      - ran: fetch
      - {ran: read_mail, id: mail}
      - deny: post
      - deny: tweet
      - ran: redact
      - allow: tweet
      - allow: post
      - deny: deploy
  no reading up and no writing down:
    rules: |
      flow_level("read_plans", 2).
      flow_level("read_wiki", 1).
      flow_clearance("chief", 2).
      flow_clearance("intern", 1).
      flow_sink_level("post", 1).
    steps:
      - {deny: read_plans, agent: intern, reason: clearance is below}
      - {deny: read_wiki, reason: clearance is below}
      - {allow: read_wiki, agent: intern, returns: text}
      - allow: post
      - {allow: read_plans, agent: chief, returns: text}
      - {deny: post, agent: chief, reason: above the level}
