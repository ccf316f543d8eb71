import { spawn } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { cleanPath } from "../../../test-support/clean-path.js";
import { buggy, project } from "../../../test-support/project.js";

export const bin = fileURLToPath(new URL("../../../bin/espalier.js", import.meta.url));
const scriptedAgents = new URL("scripted-agents.mjs", import.meta.url).href;

export const job = [
  "workflow",
  "run",
  "trellis",
  "--prompt",
  "Fix the bug, review it independently, and prove it works",
];
export const mainJob = [...job, "--check", "npm test", "--max-concurrency", "4", "--run-id", "one"];

export const scriptedConfig = (more = "") =>
  `import { agents } from "${scriptedAgents}";\nexport default { agents, sandbox: false, ${more} };\n`;

export function isRunning(pid) {
  try {
    process.kill(pid, 0);
    // A zombie has ended, though nobody has collected it.
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

/** A repository and the built command, in an environment with no key, login or agent CLI. */
export function setUp({ files = {}, plan = {}, env: extra = {} } = {}) {
  const all = { ...buggy, "espalier.config.mjs": scriptedConfig(), ...files };
  const repo = project(Object.fromEntries(Object.entries(all).filter(([, text]) => text !== null)));
  const env = { PATH: cleanPath(), HOME: repo.home, SCRIPT_DIR: repo.base, ...extra };
  const setPlan = (next) => writeFileSync(join(repo.base, "plan.json"), JSON.stringify(next));
  setPlan(plan);

  function start(args, { cwd = repo.cwd, command = [process.execPath, bin], stdin = "" } = {}) {
    const child = spawn(command[0], [...command.slice(1), ...args], { cwd, env });
    const seen = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) {
      child[name].setEncoding("utf8").on("data", (text) => {
        seen[name] += text;
      });
    }
    child.stdin.on("error", () => {}).end(stdin);
    onTestFinished(() => void child.kill("SIGKILL"));
    const done = new Promise((resolve) => child.on("close", (code) => resolve({ code, ...seen })));
    return { child, done, seen };
  }
  const espalier = (args, options) => start(args, options).done;
  const log = join(repo.base, "calls.jsonl");
  const calls = () =>
    existsSync(log)
      ? readFileSync(log, "utf8")
          .trim()
          .split("\n")
          .filter(Boolean)
          .map((line) => JSON.parse(line))
      : [];
  return {
    ...repo,
    env,
    start,
    espalier,
    calls,
    setPlan,
    json: async (...args) => JSON.parse((await espalier([...args, "--json"])).stdout),
    read: (path) => readFileSync(join(repo.cwd, path), "utf8"),
    /** Resolves to the id of the process that a hanging agent has started. */
    async hanging() {
      await expect.poll(() => calls().at(-1)?.pid, { timeout: 60_000 }).toBeDefined();
      const { pid } = calls().at(-1);
      onTestFinished(() => void (isRunning(pid) && process.kill(pid, "SIGKILL")));
      return pid;
    },
  };
}
