name: support
rules:
  - id: SQL
    text: No destructive SQL
    severity: critical
    keywords: [drop table]
    patterns: ['\btruncate\s+\w+']
  - id: REFUND
    text: Refunds are worth a look
    severity: low
    keywords: [refund]
