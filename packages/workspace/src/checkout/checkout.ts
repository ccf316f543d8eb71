import { mkdir, realpath } from "node:fs/promises";
import { homedir } from "node:os";
import { join, relative, resolve } from "node:path";
import { WorkspaceError } from "../errors.js";
import { readOptional } from "../files.js";
import { Git, probeGit } from "../git/command.js";
import type { FileRules } from "../git/folder.js";
import { type Entry, type Listing, listingOf } from "../git/listing.js";
import { type BytePath, fromCaller, isWithin, toBytes, toText } from "../paths.js";
import type { WorkspaceOptions } from "../types.js";
import { includedPaths } from "./include.js";

/** The user's checkout. Every path is free of symbolic links. */
export interface Checkout {
  root: string;
  /** The git folder that linked worktrees share. */
  commonDir: string;
  objectFormat: string;
  /** Runs with the user's settings. */
  git: Git;
  /** The caller's folder; "" at the top. */
  prefix: BytePath;
  /** What the entries of `include` matched when the checkout was opened. */
  include: readonly BytePath[];
  /** The entries as they were given. */
  includeEntries: readonly string[];
  stateDir: string;
  /** The state folder, when it lies inside the checkout. */
  statePath: BytePath | null;
  /** Whether the run's commits travel through a git remote. */
  isShared: boolean;
}

/**
 * The top of the git checkout that holds `cwd`, or null if there is none, or no git. For one that git will not use, as
 * when it is another user's, it throws `unsupported_repository` with git's own words.
 */
export function findCheckout(cwd: string): Promise<string | null> {
  return topOf(resolve(cwd)).catch((error: unknown) =>
    error instanceof WorkspaceError && error.code === "unsupported_repository" ? Promise.reject(error) : null,
  );
}

export async function openCheckout(options: WorkspaceOptions): Promise<Checkout> {
  const probe = await probeGit();
  if (!probe.ok) throw new WorkspaceError("git_unavailable", probe.problem);
  const root = await topOf(resolve(options.cwd));
  const cwd = await realpath(options.cwd);
  const git = new Git(root);
  const prefix = toBytes(relative(root, cwd));
  const [commonDir, objectFormat] = await Promise.all([
    git.text(["rev-parse", "--path-format=absolute", "--git-common-dir"]),
    git.text(["rev-parse", "--show-object-format"]),
    refuseIgnoredFolder(git, prefix),
  ]);
  const include = includedPaths(cwd, options.include).map((path) => {
    const inside = fromCaller(prefix, path);
    if (inside !== null && !isWithin(inside, prefix)) return inside;
    throw new WorkspaceError(
      "invalid_argument",
      `Cannot include "${path}". Give the relative path of an ignored file or folder inside ${root}.`,
    );
  });

  await mkdir(options.stateDir, { recursive: true, mode: 0o700 });
  const stateDir = await realpath(options.stateDir);
  const statePath = isWithin(root, stateDir) ? toBytes(relative(root, stateDir)) : null;
  if (statePath !== null && isWithin(statePath, prefix)) {
    throw new WorkspaceError(
      "invalid_argument",
      `The state folder ${stateDir} is the project. Give it its own folder.`,
    );
  }
  return {
    root,
    commonDir,
    objectFormat,
    git,
    prefix,
    include,
    includeEntries: options.include ?? [],
    stateDir,
    statePath,
    isShared: Boolean(options.shared),
  };
}

async function topOf(cwd: string): Promise<string> {
  const { code, bytes, stderr } = await new Git(cwd).run(["rev-parse", "--show-toplevel"], { accept: [128] });
  if (code === 0) return realpath(bytes.toString().replace(/\n$/, ""));
  if (/not a git repository|must be run in a work tree|cannot change to/.test(stderr)) {
    throw new WorkspaceError(
      "not_a_repository",
      `${cwd} is not inside a git checkout. Change to your project's folder, or run "git init" there.`,
    );
  }
  throw new WorkspaceError("unsupported_repository", `git will not use ${cwd}: ${stderr.trim()}`);
}

async function refuseIgnoredFolder(git: Git, prefix: BytePath): Promise<void> {
  if (prefix === "") return;
  const ignored = await git.fields(["check-ignore", "-z", "--stdin"], { input: `./${prefix}\0`, accept: [1] });
  if (ignored.length === 0) return;
  throw new WorkspaceError(
    "unsupported_repository",
    `git ignores the folder ${toText(prefix)}, so no work in it could be saved. ` +
      'Remove the ignore rule, or run "git init" in that folder.',
  );
}

const CARRIED_KEYS = ["autocrlf", "eol", "filemode", "symlinks", "ignorecase", "precomposeunicode"];

export async function readRules({ git, root, commonDir, isShared }: Checkout): Promise<FileRules> {
  const config = new Map<string, string>();
  for (const field of await git.fields(["config", "-z", "--list"], { asConfigured: true })) {
    const [key = "", ...value] = toText(field).split("\n");
    config.set(key, value.length > 0 ? value.join("\n") : "true");
  }
  const userFile = async (key: string, name: string): Promise<string> => {
    const fallback = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git", name);
    // Git takes a path that is marked ":(optional)" and does not exist for no setting.
    const set = config.has(key) ? await git.run(["config", "--path", key], { accept: [1] }) : undefined;
    return readOptional(resolve(root, set?.code === 0 ? set.bytes.toString().replace(/\n$/, "") : fallback));
  };
  const [globalExcludes, localExcludes, globalAttributes, localAttributes] = await Promise.all([
    userFile("core.excludesfile", "ignore"),
    readOptional(join(commonDir, "info/exclude")),
    userFile("core.attributesfile", "attributes"),
    readOptional(join(commonDir, "info/attributes")),
  ]);
  const core: Record<string, string> = {};
  for (const key of CARRIED_KEYS) {
    const value = config.get(`core.${key}`);
    if (value !== undefined) core[key] = value;
  }
  const filters = filtersIn(config, { isShared });
  const excludes = `${globalExcludes}\n${localExcludes}\n`;
  return { core, excludes, globalAttributes, localAttributes, ...(filters && { filters }) };
}

function filtersIn(config: ReadonlyMap<string, string>, { isShared }: { isShared: boolean }): FileRules["filters"] {
  const namesWith = (step: string): string[] =>
    [...config].flatMap(([key, program]) => {
      const [, name, kind] = /^filter\.(.+)\.(\w+)$/.exec(key) ?? [];
      return name && (kind === step || kind === "process") && !["", "cat"].includes(program) ? name : [];
    });
  const [clean, smudge] = [namesWith("clean"), namesWith("smudge")];
  if (clean.length + smudge.length === 0) return undefined;
  const others = (names: string[]): string[] => names.filter((name) => name !== "lfs");
  // LFS objects do not travel with a run's commits, so a shared run stores a changed file whole.
  const lfs = clean.includes("lfs") && { lfs: isShared ? ("unchanged" as const) : ("all" as const) };
  return { ...lfs, clean: others(clean), smudge: others(smudge) };
}

export interface UserIndex extends Listing {
  /** Files in a conflict that is not yet resolved. */
  unmerged: ReadonlySet<BytePath>;
  /** Files that a sparse checkout leaves out. */
  sparse: ReadonlySet<BytePath>;
}

export async function readIndex({ git }: Pick<Checkout, "git">): Promise<UserIndex> {
  const files = new Map<BytePath, Entry>();
  const unmerged = new Set<BytePath>();
  const sparse = new Set<BytePath>();
  for (const field of await git.fields(["ls-files", "-z", "--stage", "-t"])) {
    const tab = field.indexOf("\t");
    const path = field.slice(tab + 1);
    const [tag, mode = "", id = "", stage] = field.slice(0, tab).split(" ");
    if (stage !== "0") unmerged.add(path);
    if (tag === "S") sparse.add(path);
    files.set(path, { mode, id });
  }
  return { ...listingOf(files), unmerged, sparse };
}
