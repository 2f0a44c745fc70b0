# Who may talk to which agent, and what that agent may do. How it behaves is in
# Claude's own files: CLAUDE.md and .claude/skills/.
name: notes

# After changing a rule, run `openstation gates write`.
roles:
  clerk:
    allow: [Skill, "Edit(./okf/**)"]

agents:
  notes:
    role: clerk
    allow: ["Bash(python3 tools/stats.py:*)", "Bash(python3 tools/mine.py)", "mcp__station__*"]

# The agent's buttons have ids that start with "note:". A script answers them,
# so a press costs no turn.
bridge:
  inbound:
    - prefix: ["note:"]
      run: [python3, tools/press.py]
      sandbox: {write: [./okf]}

# Scripts can then read only the system and this folder, write only what an Edit
# rule or `sandbox.write` names, and never see the model's key.
executor:
  sandbox: auto

# `openstation dev` needs nothing more. For `openstation serve`, say who you
# are and turn on a connector.
#
# people:
#   ada: {telegram: 1001, slack: U0123, email: ada@example.com}
#
# connectors:
#   telegram:
#     token: "${TELEGRAM_BOT_TOKEN}"
#   slack:
#     bot_token: "${SLACK_BOT_TOKEN}"
#     app_token: "${SLACK_APP_TOKEN}"
#   email:
#     address: notes@example.com
#     imap: "imaps://mail.example.com"
#     smtp: "smtps://mail.example.com"
#     username: notes
#     password: "${MAIL_PASSWORD}"
#     authserv_id: mx.example.com
#   http:
#     listen: "${HTTP_LISTEN:-127.0.0.1:8080}"
#     tokens: {ada: "${ADA_TOKEN}"}
#
# The web console. While `serve` runs, `openstation console` prints a sign-in link.
#
# console: {listen: "${CONSOLE_LISTEN:-127.0.0.1:8090}"}
