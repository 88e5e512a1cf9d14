cover: [std/limits]
rules: |
  import "std/limits"
  allow.
  limit_calls("search", 2).
  limit_calls_per("cancel", "order", 1).
  limit_sum("refund", "amount", 100).
  limit_sum_per("credit", "amount", "customer", 50).
  limit_rate("mail", 2, 60).
tests:
  calls on every branch count:
    - {allow: search, inputs: [], repeat: 2}
    - {deny: search, inputs: [], reason: search may be called at most 2 times}
    - allow: other
  a key is one key however it is spelled:
    - {allow: cancel, args: {order: 7}}
    - {deny: cancel, args: {order: "7 "}, reason: for one order}
    - {allow: cancel, args: {order: 8}}
    - {deny: cancel, reason: must be a string or a number}
    - {deny: cancel, args: {order: [7]}}
  equal amounts all count, exactly:
    - {allow: refund, args: {amount: 33.3}, repeat: 3}
    - {deny: refund, args: {amount: 0.11}, reason: would exceed 100}
    - {allow: refund, args: {amount: 0.1}}
  odd amounts are refused and give nothing back:
    - {deny: refund, args: {amount: -1}, reason: cannot be negative}
    - {deny: refund, args: {amount: "5"}}
    - deny: refund
    - {ran: refund, args: {amount: -500}}
    - {deny: refund, args: {amount: 101}}
    - {allow: refund, args: {amount: 100}}
  each key has its own total:
    - {allow: credit, args: {customer: a, amount: 25}, repeat: 2}
    - {deny: credit, args: {customer: A, amount: 1}, reason: for one customer}
    - {allow: credit, args: {customer: b, amount: 50}}
  the window slides:
    - wait: 59s
    - {allow: mail, repeat: 2}
    - wait: 2s
    - {deny: mail, reason: in 60 seconds}
    - wait: 57s
    - deny: mail
    - wait: 7s
    - {allow: mail, repeat: 2}
    - deny: mail
