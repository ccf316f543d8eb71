import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { isWithin, outermost, toBytes, toText } from "../paths.js";
import { worktreeEnvironment } from "../relocation/variables.js";
import { type Slot, type SlotRecord, slotAt, worktreeAround } from "../worktree/slot.js";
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

export function linksIn(folder: string): string[] {
  try {
    const entries = readdirSync(folder, { withFileTypes: true });
    return entries.filter((entry) => entry.isSymbolicLink()).map(({ name }) => join(folder, name));
  } catch {
    return [];
  }
}

/** The folder that a program, or a folder of programs, was installed as. Undefined when it stands alone. */
export function installationOf(path: string): string | undefined {
  const modules = /^.*?\/node_modules(?=\/)/.exec(path)?.[0];
  if (modules) return modules;
  const bin = [path, dirname(path)].find((folder) => basename(folder) === "bin");
  return bin && TOOLCHAIN_FOLDERS.some((name) => existsSync(join(bin, "..", name))) ? dirname(bin) : undefined;
}

/** Whether a worktree has its own file or folder in place of this one of the checkout. */
export function isInWorktree({ slot, record }: { slot: Slot; record: SlotRecord }, path: string): boolean {
  if (!isWithin(record.checkout, path)) return false;
  const inner = path.slice(record.checkout.length + 1);
  const mirror = record.mirrors.find((one) => isWithin(one.path, toBytes(inner)));
  const source = mirror && toText(mirror.source) + inner.slice(toText(mirror.path).length);
  return existsSync(join(slot.root, inner)) || (source !== undefined && existsSync(source));
}

/** Whether the worktree around `cwd` would show a credential or a state folder at the checkout's path. */
export function showsPrivatePaths(cwd: string, env: Environment): boolean {
  const worktree = worktreeAround(cwd);
  const paths = [...presentCredentials(env), ...statePaths(env)];
  return worktree !== undefined && paths.some((path) => isInWorktree(worktree, path));
}

/** The state of every project and the temporary folders of every run, and with `record` the checkout and its repository. */
export const privateFolders = (env: Environment, record?: SlotRecord): string[] => [
  ...realPaths(record?.privateFolders ?? []),
  ...statePaths(env),
  ...scratchRoots(),
];

/**
 * What to hide from commands that run at `cwd`: the state of every project and the temporary folders of every run, and
 * in a leased worktree also the checkout and its repository. The git objects of the leased commit stay readable, and so
 * do Node, `programs` and the programs on PATH that are installed in a hidden folder. With `inView` the worktree covers the
 * checkout, which therefore needs no hiding.
 */
export function privatePaths(options: {
  cwd: string;
  env: Environment;
  programs?: readonly string[];
  inView?: boolean;
}): PrivatePaths {
  const worktree = worktreeAround(options.cwd);
  if (!worktree) return { hidden: outermost(privateFolders(options.env)), revealed: [] };
  const { root, slot, record } = worktree;
  const folders = privateFolders(options.env, record);
  const credentials = presentCredentials(options.env);

  const inView = options.inView && process.platform === "linux";
  const { PATH = "" } = inView ? options.env : worktreeEnvironment(options.cwd, options.env);
  const path = PATH.split(":").filter((entry) => isAbsolute(entry));
  // A program that was built in the checkout may be from a later commit than a sealed worktree.
  const onPath = record.seal ? [] : path;
  const named = [...onPath, process.execPath, ...(options.programs ?? [])].map((entry) => resolve(options.cwd, entry));
  const needed = [...named.filter(statOf), ...realPaths([...named, ...realPaths(onPath).flatMap(linksIn)])];

  const mayReveal = (entry: string): boolean =>
    folders.some((folder) => isWithin(folder, entry)) &&
    !isWithin(root, entry) &&
    !(inView && isInWorktree(worktree, entry)) &&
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
  const hidden = outermost(inView ? folders.filter((folder) => folder !== record.checkout) : folders);
  // A folder around the checkout does not stand for one inside it, since the worktree is mounted between the two.
  const inside = inView ? outermost(folders.filter((folder) => isWithin(record.checkout, dirname(folder)))) : [];
  return {
    hidden: [...new Set([...hidden, ...inside])],
    revealed: outermost([slot.objects, ...(inView ? [] : slot.around ? [slot.around] : []), ...revealed]),
    objects: slot.objects,
  };
}

/**
 * What to hide even from a program that may read credentials and the checkout: the state of every project and the
 * temporary folders of every run. A worktree that `mentions` names stays readable, since a worker keeps the code of a
 * workflow in one, and the program may be part of that code.
 */
export function pathsOfOtherRuns(options: {
  cwd: string;
  env: Environment;
  mentions: string;
  inView: boolean;
}): PrivatePaths {
  const worktree = worktreeAround(options.cwd);
  const hidden = outermost([...statePaths(options.env, worktree?.record.stateDir), ...scratchRoots()]);
  if (!worktree) return { hidden, revealed: [] };
  const { folder, objects } = worktree.slot;
  const around = options.inView ? [] : (worktree.slot.around ?? []);
  const pool = readdirSync(dirname(folder)).map((name) => slotAt(join(dirname(folder), name)).root);
  return {
    hidden,
    revealed: [objects, ...realPaths([around, pool.filter((root) => options.mentions.includes(root))].flat())],
    objects,
  };
}
