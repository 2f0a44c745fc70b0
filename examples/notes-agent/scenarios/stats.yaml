# The grant covers the one script, and no other use of Python.
turns:
  - send: run the stats tool
    model:
      - call: {tool: Bash, input: {command: python3 tools/stats.py}}
    expect:
      agent: notes
      allowed: Bash(python3 tools/stats.py)
      reply: note(s) in okf/issues
      changed: []

  - send: run the other script
    model:
      - call: {tool: Bash, input: {command: python3 tools/press.py}}
    expect:
      refused: Bash(python3 tools/press.py)
