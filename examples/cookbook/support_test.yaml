tests:
  keywords combine with ancestry:
    - {deny: query, args: {sql: TRUNCATE users}, reason: "[SQL] No destructive SQL"}
    - {allow: issue_refund, warning: "[REFUND]"}
    - ran: read_mail
    - {ask: issue_refund, reason: follows a customer's mail}
