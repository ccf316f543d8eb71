// Runs a deployment's services as plain processes. Their folders, hosts and ports are moved, and nothing else changes.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { onTestFinished } from "vitest";
import { asRoot, folders } from "../hindsight/service.js";
import { bin as postgresBin } from "../postgres/service.js";
import { writeFiles } from "../project.js";
import { freePort, launch } from "../servers.js";
import { deployments, reference } from "./read.js";

const clone = resolve(reference, "../..");

/** Root's clone may lie where no other user can go, so the process gets a view of it. */
const asNobody = (view) => [
  ...["unshare", "--mount", "sh", "-c", 'mount --bind "$1" "$2" && shift 2 && exec "$@"', "sh", clone, view],
  ...["setpriv", "--no-new-privs", "--reuid=65534", "--regid=65534", "--clear-groups"],
];

/** `given` is what a person would put into the files that make-secrets leaves empty. */
export async function rehearse(deployment, given) {
  // The sandbox has a /tmp of its own, where secrets would be out of sight by chance.
  const base = mkdtempSync("/var/tmp/espalier-deploy-");
  chmodSync(base, 0o755);
  const running = [];
  onTestFinished(async () => {
    for (const each of running.toReversed()) await each.stop();
    rmSync(base, { recursive: true, force: true, maxRetries: 3 });
  }, 60_000);
  const installed = asRoot ? join(base, "espalier") : clone;
  mkdirSync(installed, { recursive: true });

  const ports = { 5432: await freePort(), 8888: await freePort(), 9464: await freePort(), 7420: await freePort() };
  const moveAddresses = (text) =>
    text
      .replace(/0\.0\.0\.0|(?<=[@/])(postgres|hindsight)(?=:\d{4}\b)/g, "127.0.0.1")
      .replace(/(?<=^|[:=])(5432|8888|9464|7420)\b/g, (port) => ports[port]);

  const made = join(base, "made");
  execFileSync(join(reference, "bin/make-secrets"), [made, deployment === "systemd" ? "systemd" : "containers"]);
  writeFiles(made, given);
  const secrets = Object.fromEntries(
    readdirSync(made).map((name) => [name, moveAddresses(readFileSync(join(made, name), "utf8"))]),
  );

  function prepare(name, settings) {
    const service = deployments[deployment][name];
    const [data, mounted] = ["data", "secrets"].map((folder) => join(base, name, folder));
    mkdirSync(data, { recursive: true });
    mkdirSync(mounted, { recursive: true });
    for (const secret of service.secrets) writeFileSync(join(mounted, secret), secrets[secret]);
    if (asRoot) execFileSync("chown", ["65534:65534", data]);
    const move = (text) =>
      moveAddresses(text)
        .replace(/\/var\/lib\/[\w-]+|\/run\/espalier-postgres|(?<=^|=)\/tmp$/, data)
        .replace("/opt/espalier", installed)
        .replace(/\/opt\/hindsight\/(venv|model)/, (_, part) => folders[part])
        .replace("/usr/lib/postgresql/18/bin", postgresBin)
        .replace("/usr/local/bin", dirname(process.execPath));
    // The base images set this.
    const PATH = `${name === "postgres" ? "/usr/lib/postgresql/18/bin" : "/usr/local/bin"}:/usr/bin:/bin`;
    const moved = Object.entries({ PATH, ...service.env }).map(([key, value]) => [key, move(value)]);
    const env = { ...Object.fromEntries(moved), CREDENTIALS_DIRECTORY: mounted, ...settings };
    const run = (command, stopSignal = service.stopSignal?.slice(3) ?? "KILL") => {
      const words = command.slice(command[0] === "tini" ? 2 : 0).map(move);
      const started = launch([...(asRoot ? asNobody(installed) : []), ...words], { stopSignal, cwd: data, env });
      running.push(started);
      return { ...started, exit: once(started.child, "exit").then(([code]) => code) };
    };
    const passes = async ({ url, command }) =>
      url ? (await fetch(move(url)).catch(() => {}))?.ok : (await run(command).exit) === 0;
    return { service, run, passes };
  }

  return {
    base,
    ports,
    secrets,
    /** `settings` are what a person would put into espalier.env. */
    start(name, settings = {}) {
      const { service, run, passes } = prepare(name, settings);
      const started = run(service.command);
      return {
        ...started,
        /** Waits for a line of its output, and then for the deployment's own probes. */
        async ready(isUp) {
          await started.until(isUp);
          for (const probe of service.probes) await started.until(() => passes(probe));
        },
      };
    },
  };
}
