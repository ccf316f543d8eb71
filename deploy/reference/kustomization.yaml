apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: espalier

resources:
  - kubernetes/namespace.yaml
  - kubernetes/postgres.yaml
  - kubernetes/hindsight.yaml
  - kubernetes/worker.yaml
  - kubernetes/ui.yaml
  - kubernetes/watch.yaml

# Set the count to 1 to turn labelled issues into pull requests, and never higher.
replicas:
  - { name: watch, count: 0 }

# Name the images that you built and pushed. The reserved domain keeps a cluster from pulling a stranger's.
images:
  - { name: espalier, newName: registry.invalid/espalier, newTag: "0.1.0" }
  - { name: espalier-postgres, newName: registry.invalid/espalier-postgres, newTag: "0.1.0" }
  - { name: espalier-hindsight, newName: registry.invalid/espalier-hindsight, newTag: "0.1.0" }

configMapGenerator:
  - { name: espalier, envs: [espalier.env] }
  - { name: hindsight, envs: [hindsight.env] }

# Each pod mounts only the keys that it needs.
secretGenerator:
  - name: secrets
    files:
      - secrets/ESPALIER_DATABASE_URL
      - secrets/ESPALIER_UI_TOKEN
      - secrets/HINDSIGHT_DATABASE_URL
      - secrets/HINDSIGHT_URL
      - secrets/HINDSIGHT_API_KEY
      - secrets/HINDSIGHT_LLM_API_KEY
      - secrets/GIT_TOKEN
      - secrets/FORGE_TOKEN
      - secrets/ANTHROPIC_API_KEY
      - secrets/OPENAI_API_KEY
