# The demo puts this manifest in its copy of the notes example. It adds people,
# an approver, a schedule and the console.
name: notes

roles:
  clerk:
    allow: [Skill, "Edit(./okf/**)"]

agents:
  notes:
    role: clerk
    allow: ["Bash(python3 tools/stats.py:*)", "Bash(python3 tools/mine.py)", "mcp__station__*"]
    ask: ["Bash(cp okf/issues/welcome.md okf/issues/welcome-copy.md)"]
    approvers: [ada]
    approval: {timeout: 8h}
    budget: {daily_usd: 5}

admins: [ada]
people:
  ada: {}
  bob: {budget: {daily_usd: 1}}

bridge:
  inbound:
    - prefix: ["note:"]
      run: [python3, tools/press.py]
      sandbox: {write: [./okf]}

schedules:
  digest: {cron: "0 9 * * 1-5", agent: notes, message: Run the stats tool for the morning digest.}

executor: {sandbox: auto}
limits: {when_busy: queue}
console: {listen: "${CONSOLE_LISTEN:-127.0.0.1:0}"}
