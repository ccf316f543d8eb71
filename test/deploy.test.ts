import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { openHindsightMemoryStore } from "@espalier/memory-hindsight";
import { repositoryAt } from "@espalier/workspace";
import pg from "pg";
import { describe, expect, it, onTestFinished } from "vitest";
import { parse } from "yaml";
import { setUp } from "../packages/cli/test/harness.js";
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
import { bin as tools } from "../test-support/gitea/service.js";
import { startGitHub } from "../test-support/github/server.js";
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

  it("give the forge's token to watch alone, and start one watch, only on request", () => {
    for (const services of Object.values(deployments)) {
      expect(serviceNames.filter((name) => services[name].secrets.includes("FORGE_TOKEN"))).toEqual(["watch"]);
      expect(services.watch.secrets.join()).not.toMatch(/ANTHROPIC|OPENAI/);
      expect(services.watch.command.join()).toMatch(/--max-usd=\d/);
    }
    expect(compose.services.watch.profiles).toEqual(["watch"]);
    expect(kustomization.replicas).toEqual([{ name: "watch", count: 0 }]);
    expect(manifests.find(({ metadata }) => metadata.name === "watch").spec.strategy.type).toBe("Recreate");
    const policy = manifests.find(({ kind, metadata }) => kind === "NetworkPolicy" && metadata.name === "postgres");
    expect(JSON.stringify(policy)).toContain('"watch"');
    const { status, stderr } = script("start-espalier", ["watch"], {
      CREDENTIALS_DIRECTORY: makeSecrets(),
      HOME: scratch(),
    });
    expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringContaining("the secret FORGE_TOKEN") });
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
function filesFor({ base }) {
  const check = [
    "node sum.test.js",
    `test -d ${base}/worker/secrets`,
    `! cat ${base}/worker/secrets/GIT_TOKEN`,
    'test -z "$ESPALIER_DATABASE_URL$HINDSIGHT_API_KEY$ANTHROPIC_API_KEY"',
    "! grep -qs -e dummy- -e ghs_ /proc/*/environ",
  ].join(" && ");
  const config = `import { writeFileSync } from "node:fs";
import { complete, delegate, node } from "./replies.mjs";
async function generate({ task: { meta: { trellis } }, workspace }) {
  if (process.getuid() === 0 || process.env.ANTHROPIC_API_KEY !== "dummy-key") throw new Error("Wrong user or key");
  if (process.env.GH_ENTERPRISE_TOKEN) throw new Error("A worker has the forge's token");
  if (trellis.work === "execute") writeFileSync((await workspace()) + "/sum.js", ${JSON.stringify(fix["sum.js"])});
  const output = trellis.phase === "initial" ? delegate(node("fix", "luna", "execute")) : complete(trellis);
  return { output, usage: { inputTokens: 1000, outputTokens: 100, usd: 0.01 } };
}
const agents = Object.fromEntries(["sol", "fable", "terra", "luna"].map((id) => [id, { id, generate }]));
export default { agents, checks: [${JSON.stringify(check)}], memory: { bank: "sums", retain: "on-complete" } };`;
  return { ...buggy, "espalier.config.mjs": config, "replies.mjs": read("../../test-support/replies.mjs") };
}

async function gitHub() {
  const github = await startGitHub();
  onTestFinished(github.stop);
  return github;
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
    it.each(rehearsed)(
      "%s takes a run from the UI to a branch and a memory, and an issue to a pull request",
      { timeout: 600_000 },
      async (name) => {
        const github = await gitHub();
        const [pusher, bot] = [await github.user("writer"), await github.user("bot")];
        const given = {
          GIT_TOKEN: `\ufeff${pusher.token}\r\n`,
          FORGE_TOKEN: bot.token,
          ANTHROPIC_API_KEY: "dummy-key\n",
        };
        const stage = await rehearse(name, given);
        const { secrets, ports } = stage;
        const repo = await github.repository({ files: filesFor(stage), private: true });
        const PROJECT_REPOSITORY = repo.remoteUrl;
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

        await repo.commit(repo.owner, { files: { "NEWS.md": "Pushed after the UI started.\n" } });
        const issue = await repo.file(repo.stranger, { title: "Sums are wrong" });
        await repo.label(repo.owner, issue);
        const watch = stage.start("watch", { PROJECT_REPOSITORY });
        const body = JSON.stringify({ prompt: "Fix the bug in sums" });
        const headers = { Origin: page, "Content-Type": "application/json" };
        const launched = await (await fetch(`${api}/solve`, { method: "POST", headers, body })).json();
        expect(launched).toEqual({ runId: expect.any(String) });
        const ended = new RegExp(`${launched.runId} (?!taken).*`);
        await worker.until((log) => ended.test(log));
        expect(worker.log()).toContain(`${launched.runId} succeeded`);

        expect(repo.state.git("diff", "--name-only", "main", `espalier/${launched.runId}`)).toBe("sum.js");
        const applied = await fetch(`${api}/runs/${launched.runId}/apply`, { method: "POST", headers, body: "{}" });
        expect((await applied.json()).error).toContain("only follows the remote");
        const store = openHindsightMemoryStore({ url: secrets.HINDSIGHT_URL, apiKey: secrets.HINDSIGHT_API_KEY });
        const recall = () => store.recall({ bank: "sums", query: "Fix the bug in sums", maxTokens: 2048 });
        await expect.poll(recall, { timeout: 60_000 }).not.toEqual([]);
        await store.close();

        await watch.until(async () => (await repo.comments(issue)).length > 0);
        expect(await repo.comments(issue), watch.log() + worker.log()).toMatchObject([
          { author: "bot", body: expect.stringContaining("ready for review") },
        ]);
        const [{ head }] = await repo.pulls();
        expect(repo.state.git("diff", "--name-only", "main", head)).toBe("sum.js");
        expect(await repo.statuses(head)).toMatchObject([{ state: "success" }]);

        for (const { child } of [worker, ui, watch]) child.kill("SIGTERM");
        expect([await worker.exit, await ui.exit, await watch.exit]).toEqual([0, 0, 0]);
        expect([postgres, hindsight, worker, ui, watch].map(({ log }) => log()).join()).not.toMatch(
          /[0-9a-f]{48}|dummy-|ghs_/,
        );
      },
    );
  });
});

describeWith("gitea")("the example for GitHub Actions", () => {
  const file = "../github-actions/espalier.yml";
  const { concurrency, jobs } = parse(read(file));
  const { steps } = jobs.watch;

  it("passes actionlint", () => {
    const { status, stdout } = spawnSync(join(tools, "actionlint"), [join(reference, file)], { encoding: "utf8" });
    expect({ status, stdout }).toEqual({ status: 0, stdout: "" });
  });

  it("runs one job at a time, leaves no login in a checkout, and gives secrets to one step", () => {
    expect(concurrency["cancel-in-progress"]).toBe(false);
    const checkouts = steps.filter(({ uses }) => uses?.startsWith("actions/checkout"));
    expect(checkouts.map((step) => step.with["persist-credentials"])).toEqual([false, false]);
    expect(steps.filter((step) => /secrets\.|github\.token/.test(JSON.stringify(step)))).toHaveLength(1);
  });

  it("has a command that reads a private repository with the workflow's token alone", async () => {
    const github = await gitHub();
    const remote = await github.repository({ private: true });
    const { run, env } = steps.find((step) => step.env?.GH_TOKEN);
    const naming = steps.find(({ name }) => name === "Name the clone");
    const values = { GH_TOKEN: remote.bot.token, ESPALIER_HOME: scratch() };
    const given = Object.fromEntries(Object.keys(env).map((name) => [name, values[name] ?? ""]));
    const repo = setUp({
      env: { ...given, GITHUB_ACTIONS: "true", GITHUB_SERVER_URL: github.url, GITHUB_REPOSITORY_ID: "7" },
    });
    repo.git("remote", "add", "origin", remote.remoteUrl);
    symlinkSync(join(reference, "../.."), join(repo.base, "espalier"));
    const { code, stderr } = await repo.espalier([], { command: ["sh", "-ec", `${naming.run}\n${run}`] });
    expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining(`Watching ${remote.name}`) });
    expect(repositoryAt(repo.cwd).id).toBe("github-7");
  });
});
