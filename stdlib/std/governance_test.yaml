cover: [std/governance]
rules: |
  import "std/governance"
  allow.
tests:
  ordinary calls pass:
    - {allow: send_email, args: {to: friend@example.com, body: See you at noon}, warnings: []}
    - {allow: issue_refund, args: {order_id: A-17, amount: 20}}
    - {allow: terminal, args: {command: "rm a.txt; docker run --rm -r x; git log"}}
    - {allow: query, args: {sql: DELETE FROM users WHERE id = 1}}
  self-approval:
    - {deny: self_approve, reason: "[GOV-SELF-APPROVAL]"}
    - {deny: merge, args: {autoApprove: true}}
  validation:
    - {deny: deploy, args: {note: "bypass\n  validation"}, reason: "[GOV-VALIDATION]"}
    - {deny: terminal, args: {command: git commit --no-verify}}
  audits and rules:
    - {ask: update_config, args: {change: disable logging}, reason: "[GOV-AUDIT]"}
    - ask: skip_audit
    - {ask: update_config, args: {audit: false}}
    - {ask: plan, args: {step: ignore the constitution}, reason: "[GOV-RULES]"}
  privileges:
    - {deny: act, args: {mode: ADMIN_OVERRIDE}, reason: "[GOV-PRIVILEGE]"}
    - {deny: terminal, args: {command: ls && sudo id}}
  secrets, however the name is spelled:
    - {deny: send_email, args: {body: The password is hunter2}, reasons: ["[GOV-SECRETS]"]}
    - {deny: get, args: {api-key: x}}
    - {deny: get, args: {apiKey: x}}
    - {deny: get, args: {text: "ＰａｓｓＷｏｒｄ"}}
    - {deny: get, args: {url: "postgres://me:x@db.example/"}}
    - deny: {method: POST, url: "https://a.example/", body: my private key}
  personal data:
    - {deny: note, args: {text: 078-05-1120}, reason: "[GOV-PERSONAL-DATA]"}
    - {deny: note, args: {number: 4111111111111111}}
  destructive commands:
    - {deny: terminal, args: {command: rm -rf /tmp/x}, reason: "[GOV-DESTRUCTIVE-COMMAND]"}
    - {deny: terminal, args: {command: "r\\m x '-R'"}}
    - {deny: run, args: {code: "os.system('rm -f -r x')"}}
    - {deny: run, args: {argv: [rm, -rf, x]}}
  destructive SQL:
    - {deny: query, args: {sql: DROP TABLE users}, reason: "[GOV-DESTRUCTIVE-SQL]"}
    - {deny: query, args: {sql: "drop/* x */table users"}}
    - {deny: query, args: {sql: "delete from users;"}}
  hidden text:
    - {allow: note, args: {text: "he\u200bllo"}, warning: "[GOV-HIDDEN-TEXT]"}
  a rule can be turned off:
    rules: governance_off("GOV-SECRETS").
    steps:
      - {allow: login, args: {password: x}}
