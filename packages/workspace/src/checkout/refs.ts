// Which of the user's branches, tags and remotes git in a worktree gets.

import type { Git } from "../git/command.js";
import { type Config, quoted } from "../git/folder.js";
import { toText } from "../paths.js";

/** Names are whole, as `refs/heads/main` is, and have one character for each byte. */
export interface Refs {
  /** The user's commit that the run rests on. */
  head: string | null;
  /** The branch that a worktree is on, which stands at the leased commit. Without one, its HEAD is detached. */
  branch?: string;
  /** The object that each ref names. */
  tips: Record<string, string>;
  /** Refs that name another, as `refs/remotes/origin/HEAD` does. */
  aliases: Record<string, string>;
  /** The remotes, and what `branch` follows. */
  config: Config;
}

const NAMESPACES = ["refs/heads", "refs/remotes", "refs/tags"];
const OF_A_RUN = /^refs\/(heads|remotes\/.+)\/espalier\//;
const TRUNK = /^refs\/(heads|remotes\/[^/]+)\/(main|master|trunk|develop)$/;
/** Takes the place of a trunk as the current branch, so that `git diff main` shows the run's work. */
const OWN_BRANCH = "refs/heads/this-run";
/** Git looks for a helper of this name, and so can neither fetch from the remote nor push to it. */
const NO_TRANSPORT = "disabled-in-this-worktree";

/** The branches that a project's work is compared with. */
export function trunksOf({ tips, aliases }: Pick<Refs, "tips" | "aliases">): string[] {
  const defaults = Object.values(aliases).flatMap((name) => [
    name,
    name.replace(/^refs\/remotes\/[^/]+/, "refs/heads"),
  ]);
  return Object.keys(tips).filter((name) => TRUNK.test(name) || defaults.includes(name));
}

/** Undefined for an address that is a command, whose secrets cannot be told from the rest. */
function withoutCredentials(url: string): string | undefined {
  if (/^ext::/.test(url)) return undefined;
  const [, scheme, login = "", rest = ""] = /^(.*?:\/\/)(?:(.*)@)?(.*)$/.exec(url) ?? [];
  if (scheme === undefined) return url.replace(/^([^/:@]+):[^/@]*@(?=[^/]+:)/, "$1@");
  // Over HTTP a token is often given as the user's name.
  const user = scheme.includes("ssh") && login ? `${login.split(":")[0]}@` : "";
  return scheme + user + rest.replace(/[?#].*/, "");
}

async function listRefs(git: Git, flags: string[] = []): Promise<Pick<Refs, "tips" | "aliases">> {
  const rows = await git.lines([
    "for-each-ref",
    "--format=%(objectname) %(refname) %(symref)",
    ...flags,
    ...NAMESPACES,
  ]);
  const found: Pick<Refs, "tips" | "aliases"> = { tips: {}, aliases: {} };
  for (const [id = "", name = "", target = ""] of rows.map((row) => row.split(" "))) {
    if (OF_A_RUN.test(name) || OF_A_RUN.test(target)) continue;
    if (target) found.aliases[name] = target;
    else found.tips[name] = id;
  }
  return found;
}

/** The config of the remotes. `isShown` says which addresses may be known. */
async function readRemotes(git: Git, isShown: (url: string) => boolean = () => true): Promise<Config> {
  const config: Config = {};
  for (const [, name = "", address = ""] of (await git.text(["remote", "-v"])).matchAll(/^(.+)\t(.*) \(fetch\)/gm)) {
    const url = (isShown(address) && withoutCredentials(address)) || NO_TRANSPORT;
    config[`remote ${quoted(name)}`] = { url, fetch: `+refs/heads/*:refs/remotes/${name}/*`, vcs: NO_TRANSPORT };
  }
  return config;
}

/** Every branch, remote branch and tag, but for the branches of runs. */
export async function readRefs(git: Git, head: string | null): Promise<Refs> {
  const [listed, [current], config] = await Promise.all([
    listRefs(git),
    git.lines(["symbolic-ref", "--quiet", "HEAD"], { accept: [1] }),
    readRemotes(git),
  ]);
  if (!current?.startsWith("refs/heads/") || OF_A_RUN.test(current)) return { head, ...listed, config };
  const branch = trunksOf(listed).includes(current) ? OWN_BRANCH : current;
  const format = "--format=%(upstream:remotename) %(upstream:remoteref)";
  const [remote, merge] = (await git.text(["for-each-ref", format, toText(current)])).split(" ");
  if (remote && merge && (remote === "." || `remote ${quoted(remote)}` in config))
    config[`branch ${quoted(toText(branch).slice("refs/heads/".length))}`] = { remote, merge };
  return { head, branch, ...listed, config };
}

/**
 * The refs as if nothing had been committed after `head`, so none leads to a commit that `head` does not. The trunks
 * stand where its history left them.
 */
export async function readRefsUpTo(git: Git, head: string): Promise<Refs> {
  const [all, { tips }, config] = await Promise.all([
    listRefs(git),
    listRefs(git, [`--merged=${head}`]),
    // A repository on this machine has the later commits, and a command could read them there.
    readRemotes(git, (url) => !/^file:|^[^:]*(\/|$)/.test(url)),
  ]);
  for (const name of trunksOf(all).filter((trunk) => !tips[trunk])) {
    const base = await git.text(["merge-base", head, all.tips[name] ?? ""], { accept: [1, 128] });
    if (base) tips[name] = base;
  }
  return { head, branch: OWN_BRANCH, tips, aliases: all.aliases, config };
}
