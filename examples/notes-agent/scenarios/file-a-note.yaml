# A note is filed with the skill, and its buttons are answered without a turn.
turns:
  - send: "file a note: buy milk"
    model:
      - call: {tool: Skill, input: {skill: note}}
      - call:
          tool: Write
          input:
            file_path: "{{workspace}}/okf/issues/buy-milk.md"
            content: "---\ntitle: Buy milk\ntype: note\nstatus: open\n---\n"
      - say: |
          Filed.

          ```send-buttons
          note:close:buy-milk|Close it
          note:send:buy-milk|Send me the file
          ```
    expect:
      allowed: [Skill(note), Write(okf/issues/buy-milk.md)]
      changed: okf/issues/buy-milk.md
      buttons: ["note:close:buy-milk", "note:send:buy-milk"]

  - send: note:close:buy-milk
    expect:
      reaches_model: false
      reply: Closed buy-milk.
      contains: {okf/issues/buy-milk.md: "status: closed"}

  - send: note:send:buy-milk
    expect:
      files: buy-milk.md
