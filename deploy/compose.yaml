# One workspace, with a container per service. Run ./setup first; see
# docs/guides/deployment.md.

x-build: &build
  context: ..
  dockerfile: deploy/Dockerfile
  args: &args
    UID: ${SERVICE_UID:?run deploy/setup first}
    GID: ${SERVICE_GID:?run deploy/setup first}
    VERSION: ${OPENSTATION_VERSION:-}
    # An empty argument gets the Dockerfile's default.
    CLAUDE_VERSION: ${CLAUDE_VERSION:-}
    EXECUTOR_IMAGE: ${EXECUTOR_IMAGE:-}
    GO_IMAGE: ${GO_IMAGE:-}
    NODE_IMAGE: ${NODE_IMAGE:-}
    SERVICE_IMAGE: ${SERVICE_IMAGE:-}
    NATS_IMAGE: ${NATS_IMAGE:-}

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}

# These settings are for the containers that run claude and the agents' tools.
x-tools: &tools
  # An init process reaps the processes that tools leave behind.
  init: true
  mem_limit: ${EXECUTOR_MEMORY:-4g}
  # This limit counts threads as well as processes. Compose 1 accepts no variable here.
  pids_limit: 4096

x-environment: &environment
  OPENSTATION_ADMIN_ADDR: 0.0.0.0:9090
  OPENSTATION_LOG_FORMAT: json
  # When the whole stack stops, the other services keep working until the executors
  # have drained. Keep this above the executor's drain, and below stop_grace_period.
  OPENSTATION_WAIT_FOR_EXECUTORS: 5m30s

# These services read only the manifest. They get its folder, because a mount
# of the file alone would go on showing the old one after an editor replaced it.
x-workspace: &workspace
  type: bind
  source: ${WORKSPACE:?run deploy/setup first}
  target: /workspace
  read_only: true

x-service: &service
  <<: *confined
  command: [/workspace]
  volumes: [*workspace]
  read_only: true
  restart: unless-stopped
  # Services start in any order. This makes NATS the last to stop.
  depends_on: [nats]
  stop_grace_period: 6m15s
  healthcheck:
    test: [CMD, openstation-healthcheck]
    interval: 10s
    timeout: 5s
    start_period: 30s

services:
  nats:
    <<: *confined
    build: {<<: *build, target: nats}
    command: [--config, /etc/nats/nats.conf, --store_dir, /data]
    environment:
      NATS_LISTEN: 0.0.0.0:4222
      NATS_MONITOR: 127.0.0.1:8222
      NATS_PASSWORD_BRIDGE: ${NATS_PASSWORD_BRIDGE:?}
      NATS_PASSWORD_TURNRUNNER: ${NATS_PASSWORD_TURNRUNNER:?}
      NATS_PASSWORD_EXECUTOR: ${NATS_PASSWORD_EXECUTOR:?}
      NATS_PASSWORD_TELEGRAM: ${NATS_PASSWORD_TELEGRAM:?}
      NATS_PASSWORD_SLACK: ${NATS_PASSWORD_SLACK:?}
      NATS_PASSWORD_DISCORD: ${NATS_PASSWORD_DISCORD:?}
      NATS_PASSWORD_EMAIL: ${NATS_PASSWORD_EMAIL:?}
      NATS_PASSWORD_HTTP: ${NATS_PASSWORD_HTTP:?}
      NATS_PASSWORD_CONSOLE: ${NATS_PASSWORD_CONSOLE:?run deploy/setup again}
      NATS_PASSWORD_SCHEDULER: ${NATS_PASSWORD_SCHEDULER:?}
      NATS_PASSWORD_OPERATOR: ${NATS_PASSWORD_OPERATOR:?}
    volumes:
      - ./nats.conf:/etc/nats/nats.conf:ro
      - nats:/data
    restart: unless-stopped
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 10s
      timeout: 5s
      start_period: 30s

  bridge:
    <<: *service
    build: {<<: *build, target: bridge}
    scale: ${BRIDGE_REPLICAS:-1}
    environment:
      <<: *environment
      OPENSTATION_NATS_URL: nats://bridge:${NATS_PASSWORD_BRIDGE:?}@nats:4222

  turnrunner:
    <<: *service
    build: {<<: *build, target: turnrunner}
    scale: ${TURNRUNNER_REPLICAS:-1}
    environment:
      <<: *environment
      OPENSTATION_NATS_URL: nats://turnrunner:${NATS_PASSWORD_TURNRUNNER:?}@nats:4222

  executor:
    <<: [*service, *tools]
    build: {<<: *build, target: executor}
    scale: ${EXECUTOR_REPLICAS:-1}
    env_file: secrets/executor.env
    environment:
      <<: *environment
      OPENSTATION_NATS_URL: nats://executor:${NATS_PASSWORD_EXECUTOR:?}@nats:4222
      OPENSTATION_STATE_DIR: /state
      # Keep stop_grace_period well above this.
      OPENSTATION_DRAIN_TIMEOUT: 5m
    stop_grace_period: 5m30s
    read_only: false
    volumes:
      - {<<: *workspace, read_only: false}
      # Replicas share this volume, so that an attachment keeps its path on any of them.
      - executor-cache:/state

  telegram:
    <<: *service
    profiles: [telegram]
    build: {<<: *build, target: connector, args: {<<: *args, CONNECTOR: telegram}}
    scale: ${TELEGRAM_REPLICAS:-1}
    env_file: secrets/telegram.env
    environment:
      <<: *environment
      OPENSTATION_NATS_URL: nats://telegram:${NATS_PASSWORD_TELEGRAM:?}@nats:4222

  slack:
    <<: *service
    profiles: [slack]
    build: {<<: *build, target: connector, args: {<<: *args, CONNECTOR: slack}}
    scale: ${SLACK_REPLICAS:-1}
    env_file: secrets/slack.env
    environment:
      <<: *environment
      OPENSTATION_NATS_URL: nats://slack:${NATS_PASSWORD_SLACK:?}@nats:4222

  discord:
    <<: *service
    profiles: [discord]
    build: {<<: *build, target: connector, args: {<<: *args, CONNECTOR: discord}}
    scale: ${DISCORD_REPLICAS:-1}
    env_file: secrets/discord.env
    environment:
      <<: *environment
      OPENSTATION_NATS_URL: nats://discord:${NATS_PASSWORD_DISCORD:?}@nats:4222

  email:
    <<: *service
    profiles: [email]
    build: {<<: *build, target: connector, args: {<<: *args, CONNECTOR: email}}
    scale: ${EMAIL_REPLICAS:-1}
    env_file: secrets/email.env
    environment:
      <<: *environment
      OPENSTATION_NATS_URL: nats://email:${NATS_PASSWORD_EMAIL:?}@nats:4222

  http:
    <<: *service
    profiles: [http]
    build: {<<: *build, target: connector, args: {<<: *args, CONNECTOR: http}}
    env_file: secrets/http.env
    environment:
      <<: *environment
      OPENSTATION_NATS_URL: nats://http:${NATS_PASSWORD_HTTP:?}@nats:4222
      # For the manifest's `listen: "${HTTP_LISTEN:-127.0.0.1:8080}"`. The host
      # cannot reach a container's loopback.
      HTTP_LISTEN: 0.0.0.0:8080
    ports: ["${HTTP_PUBLISH:-127.0.0.1:8080}:8080"]

  console:
    <<: *service
    profiles: [console]
    build: {<<: *build, target: console}
    environment:
      <<: *environment
      OPENSTATION_NATS_URL: nats://console:${NATS_PASSWORD_CONSOLE:?run deploy/setup again}@nats:4222
      # For the manifest's `listen: "${CONSOLE_LISTEN:-127.0.0.1:8090}"`.
      CONSOLE_LISTEN: 0.0.0.0:8090
    ports: ["${CONSOLE_PUBLISH:-127.0.0.1:8090}:8090"]

  scheduler:
    <<: *service
    profiles: [scheduler]
    build: {<<: *build, target: scheduler}
    scale: ${SCHEDULER_REPLICAS:-1}
    environment:
      <<: *environment
      OPENSTATION_NATS_URL: nats://scheduler:${NATS_PASSWORD_SCHEDULER:?}@nats:4222

  # The command line: docker compose run --rm operator status
  operator:
    <<: [*confined, *tools]
    profiles: [operator]
    build: {<<: *build, target: operator}
    command: [status]
    # `doctor` checks every service's variables and logins.
    env_file:
      - secrets/telegram.env
      - secrets/slack.env
      - secrets/discord.env
      - secrets/email.env
      - secrets/http.env
      - secrets/executor.env
    environment:
      OPENSTATION_NATS_URL: nats://operator:${NATS_PASSWORD_OPERATOR:?}@nats:4222
      OPENSTATION_STATE_DIR: /tmp/state
    volumes:
      # `gates write` writes to the workspace.
      - {<<: *workspace, read_only: false}
      - ./backups:/backups
    depends_on:
      nats: {condition: service_healthy}

volumes:
  # This volume holds every conversation. `docker compose down -v` deletes it.
  nats:
  executor-cache:
