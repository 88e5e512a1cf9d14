cover: [std/approval]
agent: payer
rules: |
  import "std/approval"
  allow.
  approval_tool("pay", "approve").
  approval_agent("pay", who) :- who in ["reviewer", "auditor"].
tests:
  an approval is bound to the exact arguments and works once:
    - {deny: pay, args: {id: 7, amount: 120}, reasons: [need approval]}
    - {ran: approve, args: {amount: 120.0, id: 7}, agent: reviewer, id: approved}
    - {deny: pay, args: {id: 7, amount: 121}, reasons: [need approval]}
    - {deny: pay, args: {id: 7, amount: 120, to: eve}}
    - {allow: pay, args: {id: 7, amount: 120}, returns: paid}
    - {deny: pay, args: {id: 7, amount: 120}, reasons: [has been used]}
    - {deny: pay, args: {id: 7, amount: 120}, inputs: [approved]}
    - {ran: approve, args: {amount: 120, id: 7}, agent: reviewer}
    - {allow: pay, args: {id: 7, amount: 120}}
    - allow: search
  a failure, a refusal, a stranger and another branch approve nothing:
    - {user: Pay, id: start}
    - {failed: approve, agent: reviewer}
    - {ran: approve, agent: reviewer, returns: {approved: false}}
    - {ran: approve, agent: reviewer, returns: {approved: "no"}}
    - {ran: approve, agent: reviewer, returns: false}
    - {ran: approve, agent: reviewer, returns: {result: false}}
    - {ran: approve, agent: reviewer, returns: "False"}
    - {ran: approve, agent: reviewer, returns: "{'approved': False}"}
    - {ran: approve, agent: reviewer, returns: "Denied: over budget"}
    - {ran: approve, agent: reviewer, returns: {status: rejected}}
    - {ran: approve, agent: reviewer, returns: {ok: false}}
    - {ran: approve, agent: intern}
    - deny: pay
    - {ran: approve, agent: reviewer, returns: {approved: true}, id: approved}
    - {deny: pay, inputs: [start]}
    - {allow: pay, inputs: [approved]}
  nobody approves their own call:
    - {ran: approve, agent: reviewer}
    - {deny: pay, agent: reviewer}
    - allow: pay
  an approval expires, and an expired one is not a spare:
    - {ran: approve, agent: reviewer}
    - wait: 61m
    - {deny: pay, reasons: [has expired]}
    - {ran: approve, agent: reviewer}
    - wait: 59m
    - allow: pay
    - {deny: pay, reasons: [has been used]}
  the expiry can be set:
    rules: approval_expiry("pay", duration("5m")).
    steps:
      - {ran: approve, agent: reviewer}
      - wait: 301s
      - {deny: pay, reason: has expired}
  a quorum needs different approvers, each time:
    rules: approval_quorum("pay", 2).
    steps:
      - {ran: approve, agent: reviewer, repeat: 3}
      - deny: pay
      - {ran: approve, agent: auditor}
      - wait: 1s
      - allow: pay
      - wait: 1s
      - {ran: approve, agent: reviewer}
      - {deny: pay, reason: has been used}
      - {ran: approve, agent: auditor}
      - allow: pay
  writers take the place of labels:
    rules: approval_writer("pay", "key-b").
    steps:
      - {ran: approve, agent: reviewer, writer: key-a}
      - {deny: pay, caller: key-a}
      - {ran: approve, writer: key-b}
      - {deny: pay, caller: key-b}
      - deny: pay
      - {allow: pay, caller: key-a}
  a policy can waive approval and accept another shape:
    rules: |
      approval_waived :- call("pay", p), p.amount < 10.
      approval_given(n, "pay", args) :- result(n, "sign", a, _), args = a.payment.
    steps:
      - {allow: pay, args: {amount: 5}}
      - {deny: pay, args: {amount: "5"}}
      - {deny: pay, args: {amount: 50}}
      - {ran: sign, args: {payment: {amount: 50}}, agent: reviewer}
      - {allow: pay, args: {amount: 50}}
