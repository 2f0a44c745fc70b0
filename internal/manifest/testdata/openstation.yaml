name: notes
env:
  CRM_TOKEN: ${CRM_TOKEN}
env_file: ~/.config/openstation/notes.env

roles:
  reader: {allow: [Skill]}
  clerk: {allow: [Skill, "Edit(./okf/**)"], deny: ["Bash(rm:*)"]}
agents:
  notes:
    definition: .claude/agents/notes.md
    role: clerk
    allow: ["Bash(python3 tools/stats.py:*)"]
    approvers: [ada]
    budget: {daily_usd: 5}
  lookup: {role: reader}

people:
  ada: {telegram: 1001, slack: U0123, email: ada@example.com}
  bob: {telegram: 1002, budget: {monthly_usd: 0}}
routes:
  - {people: [ada], agent: notes}
  - {connector: slack, chat: C042, anyone: true, agent: lookup}
  - {agent: lookup}

connectors:
  telegram: {token: "${TELEGRAM_BOT_TOKEN}"}
  slack: {bot_token: "${SLACK_BOT_TOKEN}", app_token: "${SLACK_APP_TOKEN}"}
  email: {address: notes@example.com, imap: "imaps://mail.example.com", smtp: "smtps://mail.example.com",
          password: "${MAIL_PASSWORD}", authserv_id: mx.example.com}
  http: {tokens: {ada: "${ADA_TOKEN}"}}

bridge:
  inbound:
    - {prefix: ["ob:"], run: [python3, tools/press.py]}
    - {prefix: ["ping"], reply: pöng}

schedules:
  digest: {cron: "0 9 * * 1-5", timezone: Europe/Berlin, agent: notes, message: Summarise the open notes.,
           deliver: {connector: telegram, chat: 1001}}
triggers:
  ci: {secret: "${CI_HOOK_SECRET}", agent: lookup, message: A build finished., deliver: {connector: slack, chat: C042}}

limits: {concurrency: 4, reserved: 2, waiting: 0, turn_timeout: 90s, messages_per_minute: 6}
executor: {kind: oneshot, max_warm: 2, spares: 0, idle_timeout: 1h}
