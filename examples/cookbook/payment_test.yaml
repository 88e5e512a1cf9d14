agent: payer
tests:
  the reviewer approves one exact payment:
    - {deny: approve_payment, args: {to: acme, amount: 120}}
    - {allow: approve_payment, args: {to: acme, amount: 120}, agent: reviewer, returns: ok}
    - {deny: pay, args: {to: acme, amount: 120}, agent: reviewer}
    - {deny: pay, args: {to: eve, amount: 120}, reason: need approval}
    - {allow: pay, args: {to: acme, amount: 120}}
    - {deny: pay, args: {to: acme, amount: 120}, reason: has been used}
  a large payment needs a person too, and in time:
    - {allow: approve_payment, args: {to: acme, amount: 20000}, agent: reviewer, returns: ok}
    - {ask: pay, args: {to: acme, amount: 20000}}
    - wait: 16m
    - {deny: pay, args: {to: acme, amount: 20000}, reason: has expired}
