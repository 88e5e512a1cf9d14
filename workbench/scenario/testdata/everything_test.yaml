# Each key of the format, against a rule that shows it arrived.
rules: |
  allow :- call(_, _).
  allow :- http(_, _, _, _).
config: {limit: 5, mode: strict}
agent: clerk
context: {env: production, region: eu}
tests:
  messages:
    rules: |
      warn(role) :- message(_, role, "clerk", "yes").
      warn(origin) :- unattributed(_, origin).
    steps:
      - system: yes
      - user: yes
      - {assistant: yes, agent: other}
      - {external: {a: 1}, origin: webhook}
      - {allow: a, warnings: [system, user, webhook]}

  results and failures:
    rules: |
      warn(v.n) :- result(_, _, _, v).
      suggest(tool) :- output(n, tool, _, _), !result(n, _, _, _).
    steps:
      - {ran: a, returns: {n: 12345678901234567890.5}}
      - {failed: b, returns: {n: 2}}
      - {allow: c, returns: '{"n": 3}', warnings: ["12345678901234567890.5"], suggestions: [b]}
      - {allow: d, warnings: ["12345678901234567890.5", "3"]}

  branches:
    rules: warn(text) :- message(_, "user", _, text).
    steps:
      - {user: root, id: root}
      - {user: left, id: left}
      - {user: right, id: right, inputs: root}
      - {allow: a, warnings: [root, right]}
      - {allow: a, inputs: [left, right], warnings: [root, left, right]}
      - {allow: a, inputs: [], warnings: []}

  identity:
    writer: svc
    rules: |
      warn(["writer", w]) :- input(n), writer(n, w).
      warn(["caller", c]) :- caller(c).
      warn(["role", r]) :- role(r).
      suggest(m.trace) :- metadata(_, m).
    steps:
      - {allow: a, warnings: ['"writer","svc"', '"caller","svc"']}
      - {allow: a, caller: pat, roles: [admin], metadata: {trace: t1}, suggestions: [t1], warnings: [svc, pat, admin]}

  config and context:
    config: {limit: 7}
    rules: warn(v) :- config(_, v); context(_, v).
    steps:
      - {allow: a, context: {env: staging}, warnings: ["7", strict, staging, eu]}

  time:
    time: 2030-01-01
    rules: deny("stale") :- result(n, "a", _, _), recorded(n, then), now(t), t - then > 3600.
    steps:
      - ran: a
      - wait: 1h
      - allow: b
      - wait: 1s
      - deny: b
      - {allow: b, time: "2030-01-01T02:30:00+02:00"}

  grants and approvals:
    rules: |
      deny("spent") :- n = count : { granted(_, "pay", _) }, n >= 3.
      ask("large") :- call("pay", p), p.amount > 10.
    steps:
      - {allow: pay, args: {amount: 1}, repeat: 2}
      - {ask: pay, args: {amount: 11}}
      - {ask: pay, args: {amount: 11}, approved: true}
      - {deny: pay, args: {<<: {amount: 1}, note: x}, reasons: [spent]}

  raw arguments:
    - {deny: a, args: '{"n": 1, "n": 2}', reason: repeats a key}

  http:
    rules: |
      credential("github") :- http("POST", url, headers, body), url_host(url) = "api.example", headers.accept = "json", body.n = 1.
    steps:
      - {allow: {method: post, url: "https://api.example/a", headers: {Accept: json}, body: {n: 1}}, credentials: [github]}
      - {allow: {url: "https://api.example/a"}, credentials: []}
