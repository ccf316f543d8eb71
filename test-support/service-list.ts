import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { service as embeddings } from "./embeddings/service.js";
import { service as recentGit } from "./git/service.js";
import { service as gitea } from "./gitea/service.js";
import { service as github } from "./github/service.js";
import { service as hindsight } from "./hindsight/service.js";
import { pgBouncerService as pgbouncer, service as postgres } from "./postgres/service.js";

/** Where `npm run setup:agent-clis` puts the agent CLIs. Tests use no other copy. */
export const agentCliBin = fileURLToPath(new URL("agent-clis/node_modules/.bin", import.meta.url));

/** Where `test-support/runners/setup.sh` puts jest, mocha, pytest and a Maven repository. */
export const runnersFolder = fileURLToPath(new URL("runners", import.meta.url));

/** `CHROMIUM` names it where it is not on the PATH. */
export const chromiumPath =
  process.env.CHROMIUM ??
  process.env.PATH.split(delimiter)
    .map((dir) => join(dir, "chromium"))
    .find((path) => existsSync(path));

const succeeds = (command, ...args) => spawnSync(command, args, { stdio: "ignore" }).status === 0;
const onMac = process.platform === "darwin";

export const services = {
  embeddings,
  gitea,
  github,
  hindsight,
  postgres,
  pgbouncer,
  recentGit,
  chromium: {
    suites: "the browser suites",
    install: "sudo apt-get install chromium",
    present: () => chromiumPath !== undefined,
  },
  sandbox: {
    suites: "the sandbox suites",
    install: "sudo apt-get install bubblewrap",
    present: () => onMac || succeeds("bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"),
  },
  runners: {
    suites: "the suites for jest, mocha, pytest and Maven",
    install: "sudo apt-get install python3-venv make maven default-jdk-headless && test-support/runners/setup.sh",
    present: () => existsSync(join(runnersFolder, ".maven/.complete")),
  },
  go: {
    suites: "the Go suites",
    install: "sudo apt-get install golang-go make",
    present: () => succeeds("go", "version"),
  },
  cargo: {
    suites: "the Cargo suites",
    install: "sudo apt-get install cargo",
    present: () => succeeds("cargo", "--version"),
  },
  cmake: {
    suites: "the ctest suites",
    install: "sudo apt-get install cmake make",
    present: () => succeeds("ctest", "--version"),
  },
  redis: {
    suites: "the suites for local services",
    install: "sudo apt-get install redis-server bubblewrap",
    present: () => succeeds("redis-server", "--version") && services.sandbox.present(),
  },
  lfs: {
    suites: "the Git LFS suites",
    install: "sudo apt-get install git-lfs",
    present: () => succeeds("git", "lfs", "version"),
  },
  mounts: {
    suites: "the full-disk suites",
    install: "sudo apt-get install util-linux mount, on a Linux that allows user namespaces",
    present: () => succeeds("unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "tmpfs", "/mnt"),
  },
  claude: {
    suites: "the Claude Code suites",
    install: "npm run setup:agent-clis && sudo apt-get install bubblewrap socat",
    present: () =>
      existsSync(join(agentCliBin, "claude")) && services.sandbox.present() && (onMac || succeeds("socat", "-V")),
  },
  codex: {
    suites: "the Codex suites",
    install: "npm run setup:agent-clis && sudo apt-get install bubblewrap",
    present: () => existsSync(join(agentCliBin, "codex")) && services.sandbox.present(),
  },
  gemini: {
    suites: "the Gemini CLI suites",
    install: "npm run setup:agent-clis && sudo apt-get install bubblewrap",
    present: () => existsSync(join(agentCliBin, "gemini")) && services.sandbox.present(),
  },
  opencode: {
    suites: "the OpenCode suites",
    install: "npm run setup:agent-clis && sudo apt-get install bubblewrap",
    present: () => existsSync(join(agentCliBin, "opencode")) && services.sandbox.present(),
  },
};
