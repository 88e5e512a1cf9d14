tests:
  an agent reads only up to its clearance:
    - {allow: read_wiki, agent: assistant}
    - {deny: read_payroll, agent: assistant, reason: clearance}
  a level follows the data from agent to agent:
    - {allow: read_wiki, agent: assistant, returns: text, id: wiki}
    - {deny: post_public, agent: assistant}
    - {allow: read_payroll, agent: accountant, returns: figures}
    - {assistant: A summary, agent: accountant}
    - {deny: post_internal, agent: assistant, reason: above the level}
    - {allow: post_internal, agent: assistant, inputs: [wiki]}
