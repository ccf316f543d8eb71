import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { openHindsightMemoryStore } from "@espalier/memory-hindsight";
import pg from "pg";
import { describe, expect, it } from "vitest";
import { serveGit } from "../test-support/deployments/git-server.js";
import {
  compose,
  deployments,
  kustomization,
  manifests,
  read,
  reference,
  serviceNames,
} from "../test-support/deployments/read.js";
import { rehearse } from "../test-support/deployments/rehearse.js";
import { buggy, fix, project, scratch, writeFiles } from "../test-support/project.js";
import { describeWith } from "../test-support/services.js";

const script = (name, args, env) =>
  spawnSync(join(reference, "bin", name), args, { env: { PATH: process.env.PATH, ...env }, encoding: "utf8" });
const filesIn = (folder) =>
  Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "utf8")]));
function makeSecrets(folder = join(scratch(), "secrets")) {
  expect(script("make-secrets", [folder, "containers"]).status).toBe(0);
  return folder;
}

describe("the reference deployments", () => {
  it.each(serviceNames)("give %s the same secrets, and a user who is not root", (name) => {
    const [inCompose, inKubernetes, inSystemd] = Object.values(deployments).map((services) => services[name]);
    expect([inKubernetes.secrets, inSystemd.secrets]).toEqual([inCompose.secrets, inCompose.secrets]);
    expect(inCompose.user).toMatch(/^[1-9]\d*:[1-9]/);
    expect(inKubernetes.user).toBe(inCompose.user);
    expect(read("systemd/espalier.conf")).toContain(`\nu ${inSystemd.user} `);
  });

  it("differ in their commands and settings only by address and folder", () => {
    const essentials = ({ command, env }) => ({
      command: command.filter((word) => !/^(tini$|--$|--host=|listen_addresses=|unix_socket)/.test(word)),
      env: Object.entries(env).filter(([name]) => !/^PATH$|HOME$|^PGDATA$|_HOST$/.test(name)),
    });
    for (const name of serviceNames) {
      const [first, ...others] = Object.values(deployments).map((services) => essentials(services[name]));
      expect(others, name).toEqual([first, first]);
    }
  });

  it("let a worker drain, and keep the UI's token and the model keys apart", () => {
    for (const { worker, ui } of Object.values(deployments)) {
      expect(worker.graceSeconds).toBeGreaterThan(Number(/--drain-seconds=(\d+)/.exec(worker.command.join())[1]));
      expect(worker.secrets).not.toContain("ESPALIER_UI_TOKEN");
      expect(ui.secrets.join()).not.toMatch(/ANTHROPIC|OPENAI/);
    }
    expect(read("systemd/espalier-worker.service")).toContain("\nKillMode=mixed\n");
  });

  it("make nothing public", () => {
    expect(Object.values(compose.services).flatMap(({ ports = [] }) => ports)).toEqual(["127.0.0.1:7420:7420"]);
    expect(JSON.stringify(manifests)).not.toMatch(/NodePort|LoadBalancer|"kind":"Ingress"|hostPort|hostNetwork/);
    expect(manifests.map(({ spec }) => spec)).toContainEqual({ podSelector: {}, policyTypes: ["Ingress"] });
    expect(JSON.stringify([deployments.systemd, deployments.kubernetes.ui])).not.toContain("0.0.0.0");
    expect(deployments.systemd.hindsight.env.HINDSIGHT_API_HOST).toBe("127.0.0.1");
  });

  it("install the Hindsight that the tests use", () => {
    expect(read("bin/install-hindsight")).toContain(`==${read("../../test-support/hindsight/version").trim()}"`);
  });

  it("have secrets that are new each time, private, and never replaced", () => {
    const folder = makeSecrets();
    const [first, other] = [filesIn(folder), filesIn(makeSecrets())];
    expect(Object.keys(first)).toEqual(Object.keys(compose.secrets).sort());
    expect(kustomization.secretGenerator[0].files).toEqual(Object.values(compose.secrets).map(({ file }) => file));
    expect(Object.keys(first).filter((name) => first[name] && first[name] === other[name])).toEqual(["HINDSIGHT_URL"]);
    expect(statSync(folder).mode & 0o777).toBe(0o700);
    expect(filesIn(makeSecrets(folder))).toEqual(first);
  });

  it("bring the clone to the chosen branch at each start, and set it up without the secrets", () => {
    const repo = project();
    const PROJECT_SETUP = 'echo "$(git log -1 --format=%s)$ESPALIER_DATABASE_URL" >> ../started';
    const env = { CREDENTIALS_DIRECTORY: makeSecrets(), HOME: repo.home, PROJECT_REPOSITORY: repo.cwd, PROJECT_SETUP };
    const start = (command, more = {}) => script("start-espalier", [command, "--help"], { ...env, ...more });
    expect(start("worker").stdout).toContain("--drain-seconds");
    repo.git("branch", "release/old");
    repo.git("commit", "-qm", "Later", "--allow-empty");
    const statuses = [start("ui"), start("ps"), start("worker", { PROJECT_BRANCH: "release/old" })];
    expect(statuses.map(({ status }) => status)).toEqual([0, 0, 0]);
    expect(readFileSync(join(repo.home, "started"), "utf8")).toBe("Start\nLater\nStart\n");
    expect(start("worker", { PROJECT_SETUP: "false" }).stderr).toContain("PROJECT_SETUP failed");
  });

  it.each([
    ["start-hindsight", { HINDSIGHT_API_KEY: "\n" }, {}, "HINDSIGHT_API_KEY is missing or empty"],
    ["start-postgres", { HINDSIGHT_DATABASE_URL: "postgres://hindsight:hunter2@db/x" }, {}, "16 or more"],
    ["start-espalier", { ESPALIER_DATABASE_URL: null }, {}, "ESPALIER_DATABASE_URL is missing"],
    ["start-espalier", {}, {}, "Set PROJECT_REPOSITORY"],
    ["start-espalier", {}, { PROJECT_REPOSITORY: "http://me:hunter2@127.0.0.1/x" }, "no login"],
  ])("%s refuses %j %j", (name, files, env, message) => {
    const folder = makeSecrets();
    writeFiles(folder, files);
    const { status, stderr } = script(name, ["worker"], { CREDENTIALS_DIRECTORY: folder, HOME: scratch(), ...env });
    expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringContaining(message) });
    expect(stderr).not.toContain("hunter2");
  });
});

/** Its check passes only where it sees the folder around the worker's secrets, and none of them. */
function projectFor({ base }) {
  const check = [
    "node sum.test.js",
    `test -d ${base}/worker/secrets`,
    `! cat ${base}/worker/secrets/GIT_TOKEN`,
    'test -z "$ESPALIER_DATABASE_URL$HINDSIGHT_API_KEY$ANTHROPIC_API_KEY"',
    "! grep -qs dummy- /proc/*/environ",
  ].join(" && ");
  const config = `import { writeFileSync } from "node:fs";
import { complete, delegate, node } from "./replies.mjs";
async function generate({ task: { meta: { trellis } }, workspace }) {
  if (process.getuid() === 0 || process.env.ANTHROPIC_API_KEY !== "dummy-key") throw new Error("Wrong user or key");
  if (trellis.node === "fix") writeFileSync((await workspace()) + "/sum.js", ${JSON.stringify(fix["sum.js"])});
  return { output: trellis.phase === "initial" ? delegate(node("fix", "luna", "execute")) : complete(trellis) };
}
const agents = Object.fromEntries(["sol", "fable", "terra", "luna"].map((id) => [id, { id, generate }]));
export default { agents, checks: [${JSON.stringify(check)}], memory: { bank: "sums", retain: "on-complete" } };`;
  return project({ ...buggy, "espalier.config.mjs": config, "replies.mjs": read("../../test-support/replies.mjs") });
}

async function loginFailure(url, parts) {
  const client = new pg.Client({ connectionString: Object.assign(new URL(url), parts).href });
  return client.connect().then(
    () => client.end(),
    (error) => error.message,
  );
}

const rehearsed = (process.env.DEPLOYMENTS ?? "compose").split(",");

describeWith("hindsight")("as plain processes", () => {
  describeWith("sandbox")("with the sandbox", () => {
    it.each(rehearsed)("%s takes a run from the UI to a branch and a memory", { timeout: 600_000 }, async (name) => {
      const stage = await rehearse(name, { GIT_TOKEN: "\ufeffdummy-token\r\n", ANTHROPIC_API_KEY: "dummy-key\n" });
      const { secrets, ports } = stage;
      const repo = projectFor(stage);
      const origin = join(repo.base, "origin.git");
      repo.git("clone", "--quiet", "--bare", ".", origin);
      const PROJECT_REPOSITORY = `${await serveGit(repo.base, "espalier:dummy-token")}/origin.git`;
      const answers = (url) => () =>
        fetch(url).then(
          ({ ok }) => ok,
          () => false,
        );

      const postgres = stage.start("postgres");
      await postgres.ready((log) => log.includes("ready to accept connections"));
      const hindsight = stage.start("hindsight");
      const [worker, ui] = ["worker", "ui"].map((service) => stage.start(service, { PROJECT_REPOSITORY }));
      const page = `http://127.0.0.1:${ports[7420]}`;
      const api = `${page}/${secrets.ESPALIER_UI_TOKEN}/api`;
      await hindsight.ready(answers(`${secrets.HINDSIGHT_URL}/health`));
      await worker.ready(answers(`http://127.0.0.1:${ports[9464]}/readyz`));
      await ui.ready(answers(`${api}/setup`));

      expect((await fetch(`${page}/api/setup`)).status).toBe(401);
      expect((await fetch(`${secrets.HINDSIGHT_URL}/v1/default/banks`)).status).toBe(401);
      expect(await loginFailure(secrets.HINDSIGHT_DATABASE_URL, { pathname: "espalier" })).toContain("pg_hba.conf");
      const asSuperuser = { username: "postgres", pathname: "postgres" };
      expect(await loginFailure(secrets.ESPALIER_DATABASE_URL, asSuperuser)).toContain("authentication failed");

      writeFiles(repo.cwd, { "NEWS.md": "Pushed after the UI started.\n" });
      repo.git("add", ".");
      repo.git("commit", "-qm", "News");
      repo.git("push", "--quiet", origin, "main");
      const body = JSON.stringify({ input: { prompt: "Fix the bug in sums" }, maxConcurrency: 2 });
      const headers = { Origin: page, "Content-Type": "application/json" };
      const launched = await (await fetch(`${api}/runs`, { method: "POST", headers, body })).json();
      expect(launched).toEqual({ runId: expect.any(String) });
      const ended = new RegExp(`${launched.runId} (?!taken).*`);
      await worker.until((log) => ended.test(log));
      expect(worker.log()).toContain(`${launched.runId} succeeded`);

      const inOrigin = (...args) => execFileSync("git", args, { cwd: origin, encoding: "utf8" });
      expect(inOrigin("diff", "--name-only", "main", `espalier/${launched.runId}`)).toBe("sum.js\n");
      const applied = await fetch(`${api}/runs/${launched.runId}/apply`, { method: "POST", headers, body: "{}" });
      expect((await applied.json()).error).toContain("only follows the remote");
      const store = openHindsightMemoryStore({ url: secrets.HINDSIGHT_URL, apiKey: secrets.HINDSIGHT_API_KEY });
      const recall = () => store.recall({ bank: "sums", query: "Fix the bug in sums", maxTokens: 2048 });
      await expect.poll(recall, { timeout: 60_000 }).not.toEqual([]);
      await store.close();

      worker.child.kill("SIGTERM");
      ui.child.kill("SIGTERM");
      expect([await worker.exit, await ui.exit]).toEqual([0, 0]);
      expect([postgres, hindsight, worker, ui].map(({ log }) => log()).join()).not.toMatch(/[0-9a-f]{48}|dummy-/);
    });
  });
});
