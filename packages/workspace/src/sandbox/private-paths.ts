import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { isWithin } from "../paths.js";
import { worktreeEnvironment } from "../worktree/environment.js";
import { slotAt, worktreeAround } from "../worktree/slot.js";
import { presentCredentials, realPaths, statOf } from "./host-files.js";
import { scratchRoots } from "./scratch.js";
import type { Environment } from "./secrets.js";
import { statePaths } from "./state-folders.js";

export interface PrivatePaths {
  /** Files and folders that a task's commands may not read, none inside another. */
  hidden: string[];
  /** What they need inside those, apart from the worktree itself. */
  revealed: string[];
  /** The one of `revealed` that git in the worktree reads. It must stay read-only, and nothing else is in its parent. */
  objects?: string;
}

/** A folder that has one of these beside its `bin` is taken to be a toolchain, such as Node's or Go's. */
const TOOLCHAIN_FOLDERS = ["lib", "libexec", "pkg"];

const outermost = (paths: readonly string[]): string[] =>
  [...new Set(paths)].filter((path) => !paths.some((other) => other !== path && isWithin(other, path)));

function linksIn(folder: string): string[] {
  try {
    const entries = readdirSync(folder, { withFileTypes: true });
    return entries.filter((entry) => entry.isSymbolicLink()).map(({ name }) => join(folder, name));
  } catch {
    return [];
  }
}

/** The folder that a program, or a folder of programs, was installed as. Undefined when it stands alone. */
function installationOf(path: string): string | undefined {
  const modules = /^.*?\/node_modules(?=\/)/.exec(path)?.[0];
  if (modules) return modules;
  const bin = [path, dirname(path)].find((folder) => basename(folder) === "bin");
  return bin && TOOLCHAIN_FOLDERS.some((name) => existsSync(join(bin, "..", name))) ? dirname(bin) : undefined;
}

/**
 * What to hide from commands that run at `cwd`: the state of every project and the temporary folders of every run, and
 * in a leased worktree also the checkout and its repository. The git objects of the leased commit stay readable, and so
 * do Node, `programs` and the programs on PATH that are installed in a hidden folder.
 */
export function privatePaths(options: { cwd: string; env: Environment; programs?: readonly string[] }): PrivatePaths {
  const worktree = worktreeAround(options.cwd);
  const ofRuns = [...statePaths(options.env), ...scratchRoots()];
  if (!worktree) return { hidden: outermost(ofRuns), revealed: [] };
  const { root, slot, record } = worktree;
  const folders = [...realPaths(record.privateFolders), ...ofRuns];
  const credentials = presentCredentials(options.env);

  const path = (worktreeEnvironment(options.cwd, options.env).PATH ?? "")
    .split(":")
    .filter((entry) => isAbsolute(entry));
  const named = [...path, process.execPath, ...(options.programs ?? [])].map((entry) => resolve(options.cwd, entry));
  const needed = [...named.filter(statOf), ...realPaths([...named, ...realPaths(path).flatMap(linksIn)])];

  const mayReveal = (entry: string): boolean =>
    folders.some((folder) => isWithin(folder, entry)) &&
    !isWithin(root, entry) &&
    !folders.some((folder) => isWithin(entry, folder)) &&
    !credentials.some((secret) => isWithin(secret, entry) || isWithin(entry, secret));
  // A folder that the commit has too is part of the project, whose ignored files are the very ones to hide.
  const isProject = (folder: string): boolean =>
    basename(folder) !== "node_modules" &&
    isWithin(record.checkout, folder) &&
    existsSync(root + folder.slice(record.checkout.length));
  const revealed = needed.filter(mayReveal).map((entry) => {
    const installation = installationOf(entry);
    return installation && mayReveal(installation) && !isProject(installation) ? installation : entry;
  });
  return { hidden: outermost(folders), revealed: outermost([slot.objects, ...revealed]), objects: slot.objects };
}

/**
 * What to hide even from a program that may read credentials and the checkout: the state of every project and the
 * temporary folders of every run. A worktree that `mentions` names stays readable, since a worker keeps the code of a
 * workflow in one, and the program may be part of that code.
 */
export function pathsOfOtherRuns(options: { cwd: string; env: Environment; mentions: string }): PrivatePaths {
  const worktree = worktreeAround(options.cwd);
  const hidden = outermost([...statePaths(options.env, worktree?.record.stateDir), ...scratchRoots()]);
  if (!worktree) return { hidden, revealed: [] };
  const { folder, objects } = worktree.slot;
  const pool = readdirSync(dirname(folder)).map((name) => slotAt(join(dirname(folder), name)).root);
  return { hidden, revealed: [objects, ...realPaths(pool.filter((root) => options.mentions.includes(root)))], objects };
}
