# This file has a target for each service, `connector` for any connector,
# `operator` for the command line, and `nats`. From the root of the source tree:
#
#   docker build -f deploy/Dockerfile --target bridge .
#   docker build -f deploy/Dockerfile --target connector --build-arg CONNECTOR=NAME .
#
# It builds with BuildKit and without, so it must use no syntax that needs BuildKit.

# The default of each image is in its FROM line, so that an empty argument means
# the default too. Compose 1 passes an unset argument as an empty one.
ARG GO_IMAGE
ARG NODE_IMAGE
ARG SERVICE_IMAGE
ARG EXECUTOR_IMAGE
ARG NATS_IMAGE

# The services run as this user. The executor must be able to write the workspace.
ARG UID=10001
ARG GID=10001

FROM ${GO_IMAGE:-golang:1.26-trixie} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=""
RUN CGO_ENABLED=0 go build -trimpath -o /out/ \
    -ldflags "-s -w -X github.com/openstation-dev/openstation/internal/version.stamped=${VERSION}" ./cmd/...

# The npm package holds one native binary, so the executor's image needs no Node.
FROM ${NODE_IMAGE:-node:24-trixie-slim} AS claude
ARG CLAUDE_VERSION
WORKDIR /claude
RUN npm install --prefix . --no-audit --no-fund --ignore-scripts "@anthropic-ai/claude-code@${CLAUDE_VERSION:-2.1.328}" \
    && node node_modules/@anthropic-ai/claude-code/install.cjs \
    && cp -L node_modules/.bin/claude claude

FROM ${NATS_IMAGE:-nats:2.15.3-alpine} AS nats
ARG UID
ARG GID
RUN mkdir -p /data && chown "${UID}:${GID}" /data
USER ${UID}:${GID}
ENTRYPOINT ["nats-server"]

FROM ${SERVICE_IMAGE:-gcr.io/distroless/static-debian13:nonroot} AS service
ARG UID
ARG GID
COPY --from=build /out/openstation-healthcheck /usr/local/bin/
ARG VERSION
LABEL org.opencontainers.image.version="${VERSION}"
USER ${UID}:${GID}
WORKDIR /workspace

FROM service AS bridge
COPY --from=build /out/openstation-bridge /usr/local/bin/
ENTRYPOINT ["openstation-bridge"]

FROM service AS turnrunner
COPY --from=build /out/openstation-turnrunner /usr/local/bin/
ENTRYPOINT ["openstation-turnrunner"]

FROM service AS scheduler
COPY --from=build /out/openstation-scheduler /usr/local/bin/
ENTRYPOINT ["openstation-scheduler"]

FROM service AS console
COPY --from=build /out/openstation-console /usr/local/bin/
ENTRYPOINT ["openstation-console"]

# These four names are shorthand for the connector target. A new connector needs none.
FROM service AS telegram
COPY --from=build /out/openstation-connector-telegram /usr/local/bin/
ENTRYPOINT ["openstation-connector-telegram"]

FROM service AS slack
COPY --from=build /out/openstation-connector-slack /usr/local/bin/
ENTRYPOINT ["openstation-connector-slack"]

FROM service AS email
COPY --from=build /out/openstation-connector-email /usr/local/bin/
ENTRYPOINT ["openstation-connector-email"]

FROM service AS http
COPY --from=build /out/openstation-connector-http /usr/local/bin/
ENTRYPOINT ["openstation-connector-http"]

# deploy/setup runs this image on a machine that has no Go.
FROM service AS natsconf
COPY --from=build /out/openstation-natsconf /usr/local/bin/
ENTRYPOINT ["openstation-natsconf"]

# The executor and the operator share this stage, so that `doctor` and `test` find
# the programs that a turn finds. For more programs, give EXECUTOR_IMAGE a Debian
# image that has them. Claude needs ps to end all of a command that times out.
FROM ${EXECUTOR_IMAGE:-debian:trixie-slim} AS tools
ARG UID
ARG GID
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git procps python3 \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --non-unique --gid "${GID}" openstation \
    && useradd --non-unique --no-log-init --uid "${UID}" --gid "${GID}" --create-home --shell /bin/bash openstation \
    && install -d -m 700 -o "${UID}" -g "${GID}" /state
COPY --from=claude /claude/claude /usr/local/bin/
ARG VERSION
LABEL org.opencontainers.image.version="${VERSION}"
USER ${UID}:${GID}
WORKDIR /workspace

FROM tools AS operator
COPY --from=build /out/openstation /usr/local/bin/
ENTRYPOINT ["openstation"]

FROM tools AS executor
COPY --from=build /out/openstation-healthcheck /out/openstation-executor /usr/local/bin/
ENTRYPOINT ["openstation-executor"]

# This stage must be the last. Without BuildKit, Docker builds every stage above
# the target, and this one fails unless CONNECTOR is set.
FROM service AS connector
ARG CONNECTOR
COPY --from=build /out/openstation-connector-${CONNECTOR} /usr/local/bin/openstation-connector
ENTRYPOINT ["openstation-connector"]
