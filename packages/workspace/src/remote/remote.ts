import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, WorkspaceError } from "../errors.js";
import { asLines, Git, type GitOptions, type GitOutput } from "../git/command.js";
import { presentCommits } from "../git/commits.js";
import { quoted } from "../git/folder.js";

/** These say how to reach a remote and log in to it. */
const TRANSPORT_VARIABLES = /^GIT_(SSH|ASKPASS|SSL_|HTTP_|PROXY_|CONFIG_(COUNT|KEY_|VALUE_))/;
const TIMEOUT_MS = 10 * 60_000;
/** Unless they are as git's own defaults, `protocol.allow` stays "never". */
const PROTOCOLS = { "protocol.allow": "user", "protocol.ext.allow": "never" };
/** The name under which a remote is pushed to, and those of its settings that a push needs. */
const PUSH_NAME = "espalier-push";
const PUSH_SETTINGS = ["url", "pushurl", "proxy", "proxyauthmethod", "receivepack", "vcs"];
const PUSH_FLAGS = ["--porcelain", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];

/** An HTTP header that logs in at the addresses which begin with `url`. */
export interface RemoteLogin {
  url: string;
  header: string;
}

/** Git's settings as variables, after those that `env` has. Unlike arguments, other users cannot read them. */
function withSettings(env: Record<string, string>, settings: readonly (readonly [string, string])[]) {
  const first = Number(env.GIT_CONFIG_COUNT || 0);
  const added = settings.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${first + index}`, key],
    [`GIT_CONFIG_VALUE_${first + index}`, value],
  ]);
  return { ...env, ...Object.fromEntries(added), GIT_CONFIG_COUNT: String(first + settings.length) };
}

type RemoteOptions = GitOptions & { refs?: readonly string[] };

/** A remote of the user's repository, reached with the user's settings and logins, and never with a prompt. */
export class Remote {
  readonly #git: Git;
  readonly #env: Record<string, string>;

  private constructor(
    git: Git,
    readonly name: string,
    login?: RemoteLogin,
  ) {
    const passed = Object.entries(process.env).filter(([variable]) => TRANSPORT_VARIABLES.test(variable));
    // The empty value clears a header that the repository's own settings have, since two logins are refused.
    const headers = login ? ["", login.header].map((value) => [`http.${login.url}.extraHeader`, value] as const) : [];
    // After a redirect, git would send the header to the new host.
    const settings = login ? [...headers, ["http.followRedirects", "false"] as const] : [];
    this.#env = withSettings({ ...Object.fromEntries(passed), GIT_TERMINAL_PROMPT: "0" }, settings);
    this.#git = git.with(this.#env);
  }

  static async open({ git, root }: { git: Git; root: string }, name: string, login?: RemoteLogin): Promise<Remote> {
    const names = (await git.text(["remote"])).split("\n").filter(Boolean);
    if (names.includes(name)) return new Remote(git, name, login);
    const fix =
      names.length > 0 ? `Set ESPALIER_REMOTE to one of: ${names.join(", ")}` : `Add it: git remote add ${name} URL`;
    throw new WorkspaceError(
      "remote_missing",
      `Work travels through a git remote, and ${root} has no "${name}". ${fix}`,
    );
  }

  run(args: readonly string[], options: RemoteOptions = {}): Promise<GitOutput> {
    return this.#run(this.name, args, options);
  }

  /**
   * Pushes under another name, which has no remote-tracking branches. Under the remote's own name, git would point such
   * a branch at a commit that only the private repository has, and every later fetch in the user's clone would fail.
   * A refusal is an answer: the exit code is then 1, and the output has a line for each ref.
   */
  async push(flags: readonly string[], options: RemoteOptions): Promise<GitOutput> {
    const entries = (await this.#git.text(["config", "--null", "--get-regexp", "^remote\\."])).split("\0");
    const settings = entries.flatMap((entry) => {
      const setting = PUSH_SETTINGS.find((key) => entry.startsWith(`remote.${this.name}.${key}\n`));
      return setting ? [[`remote.${PUSH_NAME}.${setting}`, entry.slice(entry.indexOf("\n") + 1)] as const] : [];
    });
    const env = { ...options.env, ...withSettings(this.#env, settings) };
    return this.#run(PUSH_NAME, ["push", ...PUSH_FLAGS, ...flags], { accept: [1], ...options, env });
  }

  /** Pushes commits of a private repository. Gives what the remote said if it refused. */
  async pushFrom(
    { objects }: { objects: string },
    { refs, flags = [] }: { refs: readonly string[]; flags?: readonly string[] },
  ): Promise<string | undefined> {
    const { code, bytes, stderr } = await this.push(flags, {
      refs,
      env: { GIT_ALTERNATE_OBJECT_DIRECTORIES: quoted(objects) },
    });
    if (code === 0) return undefined;
    const refused = bytes.toString().match(/^!\t.*\[(remote )?rejected\].*/gm);
    if (refused) return `${refused.join("\n")}\n${stderr.replace(/^hint:.*\n/gm, "")}`;
    throw this.failure("remote_unavailable", stderr);
  }

  /** Sends contents from the repository's own Git LFS folder. */
  async pushLfs(oids: readonly string[]): Promise<void> {
    const args = ["lfs", "push", "--object-id", this.name, "--stdin"];
    await this.#git.run(args, { input: asLines(oids), config: PROTOCOLS, timeoutMs: TIMEOUT_MS }).catch((error) => {
      throw this.failure("remote_unavailable", messageOf(error));
    });
  }

  /** It may hold a password. */
  url(): Promise<string> {
    return this.#git.text(["remote", "get-url", "--", this.name]);
  }

  async #run(
    name: string,
    [command = "", ...flags]: readonly string[],
    { refs = [], ...options }: RemoteOptions,
  ): Promise<GitOutput> {
    try {
      const args = [command, ...flags, "--", name, ...refs];
      return await this.#git.run(args, {
        ...options,
        config: { ...options.config, ...PROTOCOLS },
        timeoutMs: TIMEOUT_MS,
      });
    } catch (error) {
      throw this.failure("remote_unavailable", messageOf(error));
    }
  }

  /** Whether the clone leaves some objects on a remote until they are needed. */
  async isPartial(): Promise<boolean> {
    const keys = "^(remote\\..*\\.promisor|extensions\\.partialclone)$";
    return (await this.#git.run(["config", "--get-regexp", keys], { accept: [1] })).code === 0;
  }

  /** The commit of each ref there that matches one of the patterns. */
  async list(patterns: readonly string[]): Promise<Map<string, string>> {
    const lines = (await this.run(["ls-remote"], { refs: patterns })).bytes.toString().split("\n").filter(Boolean);
    return new Map(lines.map((line) => line.split("\t").reverse() as [string, string]));
  }

  /** The commit that a ref has there, or "". */
  async tipOf(ref: string): Promise<string> {
    return (await this.list([ref])).get(ref) ?? "";
  }

  /** A message from git may hold the remote's address, and that a password or token. */
  failure(code: "remote_unavailable" | "remote_refused", said: string): WorkspaceError {
    const fix =
      code === "remote_refused"
        ? "It must accept refs/espalier/* and espalier/* branches."
        : "Check its address and your login.";
    const reason = said.replace(/:\/\/[^\s/]*@/g, "://").trim();
    return new WorkspaceError(code, `Cannot use the git remote "${this.name}". ${fix}\n${reason.slice(-2000)}`);
  }
}

/** Repeats `work` after each of these waits, while the remote does not answer. */
export async function withRetries<Result>(waitsMs: readonly number[], work: () => Promise<Result>): Promise<Result> {
  for (const waitMs of waitsMs) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof WorkspaceError && error.code === "remote_unavailable")) throw error;
    }
    await sleep(waitMs);
  }
  return work();
}

/** Version 0.1 left tracking branches at commits that the clone lacks, with which every fetch fails. */
async function dropBrokenBranches(git: Git, remote: string): Promise<void> {
  const format = "--format=%(objectname) %(refname)";
  const lines = (await git.text(["for-each-ref", format, `refs/remotes/${remote}/espalier/`])).split("\n");
  const branches = lines.filter(Boolean).map((line) => line.split(" ") as [string, string]);
  const present = await presentCommits(
    git,
    branches.map(([commit]) => commit),
  );
  for (const [commit, ref] of branches) if (!present.has(commit)) await git.run(["update-ref", "-d", ref]);
}

/** Brings a checkout's remote-tracking branches and their tags up to date, for its runs to build on. No file changes. */
export async function fetchRemote({ cwd, remote }: { cwd: string; remote: string }): Promise<void> {
  const git = new Git(cwd);
  const opened = await Remote.open({ git, root: cwd }, remote);
  await dropBrokenBranches(git, remote);
  await opened.run(["fetch", "--quiet", "--no-recurse-submodules"]);
}
