import { spawn } from "node:child_process";
import { errnoOf, messageOf, WorkspaceError } from "../errors.js";
import { fullDiskNote } from "../files.js";
import { isMarker } from "../process/tags.js";

export interface GitOptions {
  /** A string is taken as one byte for each character. */
  input?: string | Buffer;
  /** Undefined removes a variable. */
  env?: Record<string, string | undefined>;
  config?: Record<string, string>;
  /** For `git config`: leaves out the settings that every other command is given. */
  asConfigured?: boolean;
  /** Exit codes other than 0 that are an answer and not a failure. */
  accept?: readonly number[];
  /** For a command that only reads: it is ended once it has printed this much, which is then its output. */
  maxBytes?: number;
  /** Git and its helpers are killed after this long. Default: never. */
  timeoutMs?: number;
}

export interface GitOutput {
  code: number;
  bytes: Buffer;
  stderr: string;
}

const MINIMUM_VERSION = { major: 2, minor: 38 };

/** No hook, monitor or git-lfs runs, and whatever is written reaches the disk before git exits. */
const FIXED_CONFIG = {
  "core.hooksPath": "/dev/null",
  "core.fsmonitor": "false",
  "core.untrackedCache": "false",
  "core.quotePath": "false",
  "core.fsync": "objects,pack-metadata,reference",
  "core.fsyncMethod": "batch",
  "protocol.allow": "never",
  "filter.lfs.clean": "",
  "filter.lfs.smudge": "",
  "filter.lfs.process": "",
  "filter.lfs.required": "false",
};

/** The address in the commits that are not made in the user's name. */
export const OWN_EMAIL = "espalier@localhost";

const FIXED_ENV = {
  LC_ALL: "C",
  GIT_OPTIONAL_LOCKS: "0",
  GIT_NO_LAZY_FETCH: "1",
  GIT_NO_REPLACE_OBJECTS: "1",
  GIT_AUTHOR_NAME: "Espalier",
  GIT_AUTHOR_EMAIL: OWN_EMAIL,
  GIT_COMMITTER_NAME: "Espalier",
  GIT_COMMITTER_EMAIL: OWN_EMAIL,
};

/** These say where git's own programs and the user's settings are. Every other `GIT_` variable is dropped. */
const KEPT_VARIABLES = /^GIT_(EXEC_PATH|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM))$/;

/** Shuts out the user's and the system's settings. */
export const NO_USER_CONFIG = {
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
  XDG_CONFIG_HOME: "/dev/null",
};

/** The `safe.directory` settings in the environment, which is how containers let git use another user's checkout. */
function safeDirectories(): [string, string][] {
  return Array.from({ length: Math.min(Number(process.env.GIT_CONFIG_COUNT) || 0, 1000) }).flatMap((_, index) =>
    process.env[`GIT_CONFIG_KEY_${index}`]?.toLowerCase() === "safe.directory"
      ? [["safe.directory", process.env[`GIT_CONFIG_VALUE_${index}`] ?? ""]]
      : [],
  );
}

/** Runs git commands in one folder, with one environment. */
export class Git {
  readonly #cwd: string;
  readonly #env: Record<string, string>;

  constructor(cwd: string, env: Record<string, string> = {}) {
    this.#cwd = cwd;
    this.#env = env;
  }

  with(env: Record<string, string>): Git {
    return new Git(this.#cwd, { ...this.#env, ...env });
  }

  /** The output without its last line end. */
  async text(args: readonly string[], options?: GitOptions): Promise<string> {
    return (await this.run(args, options)).bytes.toString().replace(/\n$/, "");
  }

  async lines(args: readonly string[], options?: GitOptions): Promise<string[]> {
    return (await this.run(args, options)).bytes.toString("latin1").split("\n").slice(0, -1);
  }

  /** The NUL-terminated fields of the output, with one character for each byte. */
  async fields(args: readonly string[], options?: GitOptions): Promise<string[]> {
    return splitFields((await this.run(args, options)).bytes);
  }

  run(
    args: readonly string[],
    { input, env, config, asConfigured, accept = [], maxBytes = Infinity, timeoutMs }: GitOptions = {},
  ): Promise<GitOutput> {
    const pairs = [...safeDirectories(), ...Object.entries({ ...(!asConfigured && FIXED_CONFIG), ...config })];
    const settings = pairs.flatMap((pair) => ["-c", pair.join("=")]);
    // Git carries no tag, so that ending a run's processes does not interrupt the saving of their work.
    const inherited = Object.entries(process.env).filter(
      ([name]) => !isMarker(name) && (!name.startsWith("GIT_") || KEPT_VARIABLES.test(name)),
    );
    return new Promise((resolve, reject) => {
      const child = spawn("git", ["-C", this.#cwd, ...settings, ...args], {
        cwd: "/",
        env: { ...Object.fromEntries(inherited), ...FIXED_ENV, ...this.#env, ...env },
        // Ctrl-C in the terminal must not cut a write short.
        detached: true,
      });
      child.on("error", (error) => reject(cannotStart(error)));
      const { pid } = child;
      if (pid === undefined) return;
      const timer = timeoutMs === undefined ? undefined : setTimeout(() => process.kill(-pid, "SIGKILL"), timeoutMs);
      child.on("exit", () => clearTimeout(timer));
      const stdout: Buffer[] = [];
      const stderr: Buffer[] = [];
      let room = maxBytes;
      child.stdout.on("data", (chunk: Buffer) => {
        if (room > 0) stdout.push(chunk.subarray(0, room));
        room -= chunk.length;
        if (room < 0) child.kill();
      });
      child.stderr.on("data", (chunk: Buffer) => stderr.push(chunk));
      child.on("close", (code, signal) => {
        const output = { code: code ?? -1, bytes: Buffer.concat(stdout), stderr: Buffer.concat(stderr).toString() };
        if (code === 0 || room < 0 || accept.includes(output.code)) return resolve(output);
        const reason = output.stderr.trim().slice(-2000) || `it ended with ${signal ?? code}`;
        const full = fullDiskNote(this.#env.GIT_OBJECT_DIRECTORY ?? this.#cwd);
        reject(
          new WorkspaceError(
            "git_failed",
            `git ${args[0]} failed in ${this.#cwd}: ${reason}${full ? `\n${full}` : ""}`,
          ),
        );
      });
      child.stdin.on("error", () => {});
      child.stdin.end(typeof input === "string" ? Buffer.from(input, "latin1") : input);
    });
  }
}

export const splitFields = (bytes: Buffer): string[] => bytes.toString("latin1").split("\0").slice(0, -1);
export const asFields = (items: readonly string[]): string => items.map((item) => `${item}\0`).join("");
export const asLines = (items: readonly string[]): string => items.map((item) => `${item}\n`).join("");

export type GitProbe = { ok: true; version: string } | { ok: false; problem: string };

const INSTALL = "Install git 2.38 or later: https://git-scm.com/downloads";

/** Whether a git that is new enough is on PATH. It never rejects. */
export async function probeGit(): Promise<GitProbe> {
  try {
    const text = await new Git("/", NO_USER_CONFIG).text(["version"]);
    const [version = text, major = 0, minor = 0] = /(\d+)\.(\d+)(?:\.\d+)?/.exec(text) ?? [];
    const ahead = Number(major) - MINIMUM_VERSION.major || Number(minor) - MINIMUM_VERSION.minor;
    if (ahead >= 0) return { ok: true, version };
    return { ok: false, problem: `git ${version} is too old to merge without a checkout. ${INSTALL}` };
  } catch (error) {
    return { ok: false, problem: messageOf(error) };
  }
}

function cannotStart(cause: unknown): WorkspaceError {
  const problem = errnoOf(cause) === "ENOENT" ? `git was not found. ${INSTALL}` : `git: ${messageOf(cause)}`;
  return new WorkspaceError("git_unavailable", problem, { cause });
}
