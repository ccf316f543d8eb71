# Three images, chosen with --target. The context is the root of a clone of Espalier.

FROM pgvector/pgvector:pg18 AS postgres
COPY --chmod=755 deploy/reference/bin /opt/espalier/deploy/reference/bin
ENV PGDATA=/var/lib/postgresql/espalier
USER 999:999
STOPSIGNAL SIGINT
ENTRYPOINT ["/opt/espalier/deploy/reference/bin/start-postgres"]
CMD ["-c", "listen_addresses=0.0.0.0", "-c", "port=5432", "-c", "unix_socket_directories=/tmp", "-c", "max_connections=300"]

FROM python:3.12-slim-bookworm AS hindsight
COPY --chmod=755 deploy/reference/bin /opt/espalier/deploy/reference/bin
RUN /opt/espalier/deploy/reference/bin/install-hindsight /opt/hindsight \
  && useradd --uid 10002 --user-group --home-dir /tmp hindsight
ENV PATH=/opt/hindsight/venv/bin:/usr/local/bin:/usr/bin:/bin HOME=/tmp HINDSIGHT_API_HOST=0.0.0.0
USER 10002:10002
WORKDIR /tmp
ENTRYPOINT ["/opt/espalier/deploy/reference/bin/start-hindsight"]

FROM node:24-bookworm AS build
WORKDIR /opt/espalier
COPY . .
RUN npm ci && npm prune --omit=dev --ignore-scripts && chmod -R a+rX .

FROM node:24-bookworm-slim AS espalier
# Add what the project's checks need here. Debian keeps only its newest versions, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
  && apt-get install --yes --no-install-recommends bubblewrap ca-certificates git socat tini \
  && rm -rf /var/lib/apt/lists/* \
  && useradd --uid 10001 --user-group --create-home --home-dir /var/lib/espalier espalier
COPY --from=build /opt/espalier /opt/espalier
ENV HOME=/var/lib/espalier ESPALIER_HOME=/var/lib/espalier/state
USER 10001:10001
WORKDIR /var/lib/espalier
# tini collects orphans, and passes a signal to the main process alone.
ENTRYPOINT ["tini", "--", "/opt/espalier/deploy/reference/bin/start-espalier"]
