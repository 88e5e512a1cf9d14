tests:
  refunds stay within each budget:
    - {deny: refund, args: {order: A, amount: 10}, reason: look the order up}
    - {ran: get_order, args: {order: A}}
    - {ran: get_order, args: {order: B}}
    - {ran: get_order, args: {order: C}}
    - {allow: refund, args: {order: A, amount: 100}, repeat: 2}
    - {deny: refund, args: {order: A, amount: 1}, reasons: [for one order]}
    - {deny: refund, args: {order: A, amount: -50}, reason: negative}
    - {allow: refund, args: {order: B, amount: 200}}
    - {deny: refund, args: {order: C, amount: 100}, reasons: [in 60 seconds]}
    - wait: 2m
    - {deny: refund, args: {order: C, amount: 101}, reasons: [would exceed 500]}
    - {allow: refund, args: {order: C, amount: 100}}
