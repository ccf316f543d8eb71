import { execFileSync, spawn } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { cleanPath } from "../clean-path.js";

const bin = fileURLToPath(new URL("../../bin/espalier.js", import.meta.url));

export const configWith = (more = "sandbox: false") =>
  `import { agents } from "${new URL("agents.mjs", import.meta.url)}";\nexport default { agents, ${more} };\n`;

const project = {
  "sum.js": "module.exports = (a, b) => a - b;\n",
  "sum.test.sh": "grep -q 'a + b' sum.js\n",
  "espalier.config.mjs": configWith(),
};

export async function until(isDone, ms = 100_000) {
  for (const deadline = Date.now() + ms; Date.now() < deadline; await sleep(100)) {
    const result = await isDone();
    if (result) return result;
  }
  throw new Error(`Gave up waiting for: ${isDone}`);
}

/** A bare remote, and machines that share only it and the database. Each has its own clone, home and state. */
export function createTeam({ url, files = {}, env: common = {}, command = bin }) {
  const base = realpathSync(mkdtempSync(join(tmpdir(), "espalier-team-")));
  const remote = join(base, "remote.git");
  const started = [];
  const gitIn = (cwd, ...args) =>
    execFileSync("git", ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", ...args], {
      cwd,
      env: { PATH: process.env.PATH, HOME: base },
      encoding: "utf8",
      stdio: "pipe",
    }).trimEnd();

  function machine(name, extra = {}) {
    const [cwd, home] = ["clone", "home"].map((folder) => join(base, name, folder));
    mkdirSync(home, { recursive: true });
    gitIn(base, "clone", "-q", `file://${remote}`, cwd);
    const env = {
      PATH: cleanPath(join(base, name)),
      HOME: home,
      SCRIPT_DIR: base,
      ESPALIER_DATABASE_URL: url,
      ...common,
      ...extra,
    };
    function start(args, options = {}) {
      const child = spawn(process.execPath, [command, ...args], {
        cwd: options.cwd ?? cwd,
        env: { ...env, ...options.env },
        stdio: ["ignore", "pipe", "pipe"],
      });
      const seen = { stdout: "", stderr: "" };
      for (const stream of ["stdout", "stderr"]) {
        child[stream].setEncoding("utf8").on("data", (text) => {
          seen[stream] += text;
        });
      }
      const done = new Promise((resolve) => child.on("close", (code) => resolve({ code, ...seen })));
      started.push({ child, done });
      return { child, seen, done };
    }
    return {
      cwd,
      env,
      start,
      stateDir: join(home, "state"),
      espalier: (args, options) => start(args, options).done,
      json: async (...args) => JSON.parse((await start([...args, "--json"]).done).stdout),
      git: (...args) => gitIn(cwd, ...args),
      write(texts) {
        for (const [path, text] of Object.entries(texts)) {
          mkdirSync(dirname(join(cwd, path)), { recursive: true });
          writeFileSync(join(cwd, path), text);
        }
      },
    };
  }

  gitIn(base, "init", "-q", "--bare", "-b", "main", remote);
  const user = machine("user");
  user.write({ ...project, ...files });
  user.git("checkout", "-qb", "main");
  user.git("add", ".");
  user.git("commit", "-qm", "Start");
  user.git("push", "-q", "origin", "main");

  const log = join(base, "calls.jsonl");
  return {
    base,
    user,
    machine,
    remote: (...args) => gitIn(remote, ...args),
    calls: () => (existsSync(log) ? readFileSync(log, "utf8").split("\n").slice(0, -1).map(JSON.parse) : []),
    /** Keeps a node's calls from ending, until the result is called. */
    hold(node) {
      writeFileSync(join(base, `hold-${node}`), "");
      return () => rmSync(join(base, `hold-${node}`));
    },
    async worker(name, flags = [], extra = {}) {
      const host = machine(name, extra);
      const running = host.start(["worker", ...flags]);
      await until(() => running.seen.stderr.includes("is ready") || running.child.exitCode !== null);
      if (running.child.exitCode !== null) throw new Error(running.seen.stderr);
      const { pid } = running.child;
      const runs = () => {
        const table = execFileSync("ps", ["-A", "-o", "ppid=,pid="], { encoding: "utf8" });
        return Array.from(table.matchAll(new RegExp(`^ *${pid} +(\\d+)`, "gm")), ([, own]) => Number(own));
      };
      return {
        ...host,
        ...running,
        /** Signals the worker and the processes of its runs, as a fault of its machine would hit them. */
        signalAll(signal) {
          for (const each of [pid, ...runs()]) {
            try {
              process.kill(each, signal);
            } catch {
              // It has ended since the listing.
            }
          }
        },
      };
    },
    async close() {
      // A run's process stops when its worker is gone, and holds these pipes until then.
      for (const { child } of started) child.kill("SIGKILL");
      await Promise.race([Promise.all(started.map(({ done }) => done)), sleep(20_000, undefined, { ref: false })]);
      rmSync(base, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
