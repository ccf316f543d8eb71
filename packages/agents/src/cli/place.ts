// Where a CLI runs. It shares the view of its commands but has no sandbox itself, so it must never start a program, or
// read a setting, that one of them could have written.

import { existsSync, realpathSync, statSync } from "node:fs";
import { copyFile, mkdir, symlink } from "node:fs/promises";
import { basename, dirname, isAbsolute, join } from "node:path";
import { findProgram, isWithin, showsPrivatePaths, type View, viewOf } from "@espalier/workspace";
import type { Environment } from "../options.js";
import type { Worktree } from "../request.js";
import type { Cli, Scratch } from "./run.js";

/** What a CLI needs of the user's own files to log in. */
export interface LoginFiles {
  /** The folders in which its writes have to last. */
  kept: string[];
  /** Where it saves a refreshed token. That is in one of those folders, unless the user has linked it elsewhere. */
  token: string;
  /** What it looks for in its home folder, by the path below that. A folder is linked, and a file is copied. */
  inHome: Record<string, string>;
  /** The command lines of programs that it may run for a credential. */
  helpers: string[];
}

export interface PlaceTerms {
  /** A word that the path of the CLI's own installation has, and that of a version manager's launcher lacks. */
  name: string;
  cli: Cli;
  login: LoginFiles;
  scratch: Scratch;
  worktree: Worktree;
}

export interface Place {
  view: View;
  /** The paths that lead to the host's own files whatever the view, for writing or only for reading. */
  keep: string[];
  readOnly: string[];
  command: string;
  /** How the CLI's own environment differs from that of its commands. Undefined unsets. */
  own: Environment;
}

/** These make a program load code or settings from a place of their choice. */
const LOADING_VARIABLES =
  /^(XDG_\w+_HOME|(NODE|BUN)_OPTIONS|NODE_PATH|(BASH_)?ENV|ZDOTDIR|GIT_CONFIG_(GLOBAL|SYSTEM)|GIT_EXEC_PATH|RIPGREP_CONFIG_PATH)$/;
/** These name a certificate or a key that the CLI reads. */
const FILE_VARIABLES = /^(NODE_EXTRA_CA_CERTS$|(SSL|AWS|GOOGLE|ANTHROPIC|CLAUDE|CODEX)_)/;
const MAX_SCRIPT_BYTES = 2 ** 24;
const SYSTEM_FOLDERS = ["/usr/bin", "/bin"];

export const existing = (paths: readonly (string | undefined)[]): string[] => [
  ...new Set(paths.flatMap((path) => (path && isAbsolute(path) && existsSync(path) ? realpathSync(path) : []))),
];

/** All that the CLI is made of. Undefined for a wrapper or a launcher, which may run anything in the home folder. */
function installationOf({ name, cli }: PlaceTerms): string | undefined {
  const program = realpathSync(cli.command);
  if (!program.split("/").slice(-3).join("/").includes(name)) return undefined;
  // The package's scope also holds the package with the binary.
  const scope = /^.*?\/node_modules\/(@[^/]+|\.pnpm)(?=\/)/.exec(program)?.[0];
  return scope ?? (statSync(program).size > MAX_SCRIPT_BYTES ? program : undefined);
}

function namedFiles(env: Environment): string[] {
  const values = Object.entries(env).flatMap(([name, value]) => (FILE_VARIABLES.test(name) ? [value] : []));
  return existing(values).filter((path) => statSync(path).isFile());
}

/** The worktree stays at its own path if it would cover something that the CLI needs, or show what has to be hidden. */
async function chooseView(terms: PlaceTerms, { isSelfContained }: { isSelfContained: boolean }): Promise<View> {
  const { cli, login, scratch, worktree } = terms;
  const view = await viewOf(worktree.dir, cli.env);
  const needed = [...existing([...login.kept, login.token, scratch.config]), ...namedFiles(cli.env)];
  const runs = isSelfContained ? [] : [cli.command, realpathSync(cli.command), ...login.helpers];
  const stays =
    view.dir === worktree.dir ||
    needed.some((path) => isWithin(view.root, path)) ||
    runs.some((line) => line.includes(`${view.root}/`)) ||
    showsPrivatePaths(worktree.dir, cli.env);
  return { ...view, ...(stays && worktree), ...(!isSelfContained && { disposable: [] }) };
}

/** A `PATH` on which no command can put a program, provided that the `readOnly` folders are mounted so. */
function ownPath(env: Environment, isWritable: (path: string) => boolean): { PATH: string; readOnly: string[] } {
  const entries = (env.PATH ?? "").split(":").filter((entry) => !isWritable(entry));
  const programs = existing(["bwrap", "socat"].map((name) => findProgram(name, { path: env.PATH })));
  const folders = [process.execPath, ...programs].map((program) => dirname(program));
  const safe = existing([...entries, ...folders, ...SYSTEM_FOLDERS]).filter((entry) => !isWritable(entry));
  const guarded = folders.filter(isWritable);
  const libraries = guarded.filter((folder) => basename(folder) === "bin").map((bin) => join(bin, "../lib"));
  return { PATH: [...new Set([...guarded, ...safe])].join(":"), readOnly: [...guarded, ...existing(libraries)] };
}

async function makeHome(folder: string, { inHome }: LoginFiles): Promise<string> {
  await mkdir(folder);
  for (const [path, source] of Object.entries(inHome)) {
    for (const real of existing([source])) {
      await mkdir(dirname(join(folder, path)), { recursive: true });
      await (statSync(real).isDirectory() ? symlink : copyFile)(real, join(folder, path));
    }
  }
  return folder;
}

/** A CLI that needs the user's real home folder, for a wrapper or a credential helper, leaves it read-only to commands. */
export async function placeFor(terms: PlaceTerms): Promise<Place> {
  const { cli, login, scratch, worktree } = terms;
  const installation = installationOf(terms);
  const keep = existing([...login.kept, scratch.config, scratch.temp]);
  const keepsToken = existing([login.token]).every((file) => keep.some((folder) => isWithin(folder, file)));
  const isSelfContained = installation !== undefined && login.helpers.length === 0 && keepsToken;
  const view = await chooseView(terms, { isSelfContained });
  const mounts = { view, keep };
  if (!view.ignored && view.disposable.length === 0 && view.dir === worktree.dir) {
    return { ...mounts, readOnly: [], command: cli.command, own: {} };
  }
  const isWritable = (path: string): boolean => [view.root, ...view.disposable].some((top) => isWithin(top, path));
  const { PATH, readOnly } = ownPath(cli.env, isWritable);
  const command = installation ? realpathSync(cli.command) : cli.command;
  const libraries = existing([cli.env.LD_LIBRARY_PATH, cli.env.LD_PRELOAD].flatMap((list) => list?.split(":")));
  const loaded = [
    ...existing([installation]),
    ...namedFiles(cli.env),
    ...libraries.filter((path) => !isWithin(view.root, path)),
  ];
  const apart = view.disposable.length > 0 && {
    ...Object.fromEntries(
      Object.keys(cli.env).flatMap((name) => (LOADING_VARIABLES.test(name) ? [[name, undefined]] : [])),
    ),
    HOME: await makeHome(join(scratch.config, "home"), login),
    SHELL: existing([cli.env.SHELL]).find((shell) => !isWritable(shell)),
  };
  return { ...mounts, readOnly: [...readOnly, ...loaded.filter(isWritable)], command, own: { PATH, ...apart } };
}
