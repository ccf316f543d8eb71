// What each reference deployment would start, read from its own files.

import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseEnv } from "node:util";
import { parse, parseAllDocuments } from "yaml";

export const reference = fileURLToPath(new URL("../../deploy/reference", import.meta.url));
export const read = (path) => readFileSync(join(reference, path), "utf8");
export const serviceNames = ["postgres", "hindsight", "worker", "ui", "watch"];

const eachService = (describe) => Object.fromEntries(serviceNames.map((name) => [name, describe(name)]));
const settingsIn = (file) => (file ? parseEnv(read(basename(file))) : {});
const assignments = (lines) => parseEnv(lines.join(" ").replaceAll(" ", "\n"));
const valuesOf = (text, start) => Array.from(text.matchAll(new RegExp(`^${start}(.*)`, "gm")), ([, value]) => value);

function image(target) {
  const stage = read("Dockerfile")
    .split(/^FROM /m)
    .find((text) => text.split("\n")[0].endsWith(` AS ${target}`));
  const [entrypoint, args] = ["ENTRYPOINT ", "CMD "].map((word) => JSON.parse(valuesOf(stage, word)[0] ?? "[]"));
  const [[user], [stopSignal]] = [valuesOf(stage, "USER "), valuesOf(stage, "STOPSIGNAL ")];
  return { entrypoint, args, user, stopSignal, env: assignments(valuesOf(stage, "ENV ")) };
}

export const compose = parse(read("compose.yaml"), { merge: true });
export const kustomization = parse(read("kustomization.yaml"));
export const manifests = kustomization.resources.flatMap((path) =>
  parseAllDocuments(read(path)).map((doc) => doc.toJS()),
);

function inCompose(name) {
  const service = compose.services[name];
  const { entrypoint, args, env, ...rest } = image(service.build.target);
  return {
    ...rest,
    command: [...entrypoint, ...(service.command ?? args)],
    env: { ...env, ...settingsIn(service.env_file), ...service.environment },
    secrets: service.secrets.map((secret) => basename(compose.secrets[secret].file)),
    graceSeconds: Number.parseInt(service.stop_grace_period, 10),
    probes: service.healthcheck ? [{ command: service.healthcheck.test.slice(1) }] : [],
  };
}

function inKubernetes(name) {
  const pod = manifests.find(({ spec }) => spec?.template?.metadata.labels.app === name).spec.template.spec;
  const [container] = pod.containers;
  const { entrypoint, args, env, stopSignal } = image(container.image.replace("espalier-", ""));
  const map = kustomization.configMapGenerator.find((each) => each.name === container.envFrom?.[0].configMapRef.name);
  const mount = container.volumeMounts.find(({ mountPath }) => mountPath === "/run/secrets");
  const probes = [container.startupProbe, container.livenessProbe, container.readinessProbe].filter(Boolean);
  return {
    user: `${pod.securityContext.runAsUser}:${pod.securityContext.runAsGroup}`,
    stopSignal,
    command: [...entrypoint, ...(container.args ?? args)],
    env: { ...env, ...settingsIn(map?.envs[0]) },
    secrets: pod.volumes.find((volume) => volume.name === mount.name).secret.items.map(({ key }) => key),
    graceSeconds: pod.terminationGracePeriodSeconds,
    probes: probes.map(({ exec, httpGet }) => exec ?? { url: `http://127.0.0.1:${httpGet.port}${httpGet.path}` }),
  };
}

function inSystemd(name) {
  const setting = (key) => valuesOf(read(`systemd/espalier-${name}.service`), `${key}=`);
  return {
    user: setting("User")[0],
    stopSignal: setting("KillSignal")[0],
    command: setting("ExecStart")[0].split(" "),
    env: { ...assignments(setting("Environment")), ...settingsIn(setting("EnvironmentFile")[0]) },
    secrets: setting("LoadCredential").map((credential) => basename(credential)),
    graceSeconds: Number(setting("TimeoutStopSec")[0]),
    probes: [],
  };
}

export const deployments = {
  compose: eachService(inCompose),
  kubernetes: eachService(inKubernetes),
  systemd: eachService(inSystemd),
};
