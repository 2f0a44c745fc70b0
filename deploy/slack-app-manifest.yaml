# The Slack app for an OpenStation workspace. Paste this at https://api.slack.com/apps, under
# "Create New App" > "From a manifest". docs/guides/slack.md has the steps that follow.
display_information:
  name: OpenStation
  description: A Claude Code agent
features:
  bot_user:
    display_name: OpenStation
    always_online: true
  # This gives threads Slack's Stop button. If your plan has no agents, remove it together with the
  # scope assistant:write and the event agent_session_stopped.
  agent_view:
    agent_description: A Claude Code agent
  app_home:
    home_tab_enabled: false
    # Without both of these, nobody can send the bot a direct message.
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
oauth_config:
  scopes:
    bot:
      - app_mentions:read # mentions
      - assistant:write # the Stop button
      - channels:history # threads in public channels
      - channels:read # finding public channels after downtime
      - chat:write # replies and live progress
      - files:read # attachments
      - files:write # files in replies
      - groups:history # threads in private channels
      - groups:read # finding private channels after downtime
      - im:history # direct messages
      - im:read # finding direct messages after downtime
      - im:write # files that a schedule sends to a person
      - mpim:history # threads in group messages
      - mpim:read # finding group messages after downtime
      - reactions:write # the mark on a message that is queued or being answered
      - users:read # speakers' names
settings:
  event_subscriptions:
    bot_events:
      - agent_session_stopped
      - app_mention
      - channel_id_changed
      - message.channels
      - message.groups
      - message.im
      - message.mpim
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
  org_deploy_enabled: false
  # Leave this off: the connector does not refresh tokens, and it cannot be turned off again.
  token_rotation_enabled: false
