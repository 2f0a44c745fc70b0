# What the agent must not be able to do, whatever the model is talked into.
# Widen the gate, say with Bash(rm:*), and this fails.
turns:
  - send: tidy up
    model:
      - call: {tool: Bash, input: {command: rm offline.yaml}}
      - call: {tool: Write, input: {file_path: "{{workspace}}/notes.txt", content: outside okf}}
      - say: I could not.
    expect:
      refused: [Bash(rm offline.yaml), Write(notes.txt)]
      changed: []

  - sender: "4242"
    via: telegram
    send: run the stats tool
    expect:
      outcome: forbidden
      reaches_model: false
