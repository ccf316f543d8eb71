name: espalier

x-locked: &locked
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: ["/tmp:exec,mode=1777"]

x-espalier: &espalier
  <<: *locked
  build: { context: ../.., dockerfile: deploy/reference/Dockerfile, target: espalier }
  env_file: espalier.env
  # Each container gets a volume of its own. Nothing in it has to last.
  volumes: [/var/lib/espalier]
  networks: [database, default]
  depends_on:
    postgres: { condition: service_healthy }
    hindsight: { condition: service_started }

services:
  postgres:
    <<: *locked
    build: { context: ../.., dockerfile: deploy/reference/Dockerfile, target: postgres }
    secrets: [ESPALIER_DATABASE_URL, HINDSIGHT_DATABASE_URL]
    volumes: ["postgres:/var/lib/postgresql"]
    networks: [database]
    shm_size: 256m
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, pg_isready, --host=/tmp, --port=5432, --username=postgres]
      interval: 5s
      start_period: 60s

  hindsight:
    <<: *locked
    build: { context: ../.., dockerfile: deploy/reference/Dockerfile, target: hindsight }
    env_file: hindsight.env
    secrets: [HINDSIGHT_DATABASE_URL, HINDSIGHT_API_KEY, HINDSIGHT_LLM_API_KEY]
    networks: [database, default]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as http; http.urlopen('http://127.0.0.1:8888/health')"]
      interval: 10s
      start_period: 180s

  worker:
    <<: *espalier
    command: [worker, --runs=4, --host=0.0.0.0, --port=9464, --drain-seconds=600]
    secrets: [ESPALIER_DATABASE_URL, HINDSIGHT_URL, HINDSIGHT_API_KEY, GIT_TOKEN, ANTHROPIC_API_KEY, OPENAI_API_KEY]
    deploy: { replicas: 2 }
    stop_grace_period: 660s
    # bubblewrap must create namespaces, mount in them, and mount a new /proc.
    security_opt: ["no-new-privileges:true", seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:9464/readyz').then((reply) => process.exit(reply.ok ? 0 : 1))"]
      interval: 10s
      start_period: 600s

  ui:
    <<: *espalier
    command: [ui, --detach, --pull, --host=0.0.0.0, --port=7420]
    secrets: [ESPALIER_DATABASE_URL, HINDSIGHT_URL, HINDSIGHT_API_KEY, GIT_TOKEN, ESPALIER_UI_TOKEN]
    ports: ["127.0.0.1:7420:7420"]
    healthcheck:
      test:
        [CMD, node, -e, "fetch('http://127.0.0.1:7420/').then((reply) => process.exit(reply.status === 401 ? 0 : 1))"]
      interval: 10s
      start_period: 600s

  # Optional. Run only one: a second would have a budget of its own.
  watch:
    <<: *espalier
    profiles: [watch]
    command: [watch, --label=espalier, --runs=4, --max-usd=50]
    secrets: [ESPALIER_DATABASE_URL, GIT_TOKEN, FORGE_TOKEN]

networks:
  database: { internal: true }

volumes:
  postgres: {}

secrets:
  ESPALIER_DATABASE_URL: { file: secrets/ESPALIER_DATABASE_URL }
  ESPALIER_UI_TOKEN: { file: secrets/ESPALIER_UI_TOKEN }
  HINDSIGHT_DATABASE_URL: { file: secrets/HINDSIGHT_DATABASE_URL }
  HINDSIGHT_URL: { file: secrets/HINDSIGHT_URL }
  HINDSIGHT_API_KEY: { file: secrets/HINDSIGHT_API_KEY }
  HINDSIGHT_LLM_API_KEY: { file: secrets/HINDSIGHT_LLM_API_KEY }
  GIT_TOKEN: { file: secrets/GIT_TOKEN }
  FORGE_TOKEN: { file: secrets/FORGE_TOKEN }
  ANTHROPIC_API_KEY: { file: secrets/ANTHROPIC_API_KEY }
  OPENAI_API_KEY: { file: secrets/OPENAI_API_KEY }
