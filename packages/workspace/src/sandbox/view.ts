// What a command in a leased worktree sees in place of the host's files: the worktree at the checkout's path, and
// overlays on the folders in which tools expect to write.

import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { lstatIfPresent, namesIn, removeTree } from "../files.js";
import { isWithin, onDisk, outermost, toText } from "../paths.js";
import { planSealedView, type SealedView, showable } from "../seal/mounts.js";
import { furtherPrograms, programPaths } from "../seal/toolchains.js";
import type { View } from "../types.js";
import { type Slot, type SlotRecord, worktreeAround } from "../worktree/slot.js";
import { homes, realPaths, statOf } from "./host-files.js";
import { canLieBelow, makeUpper, mountPoints, type Overlay, prepareOverlays } from "./overlays.js";
import { privateFolders } from "./private-paths.js";
import type { Environment } from "./secrets.js";

/** Variables that move a cache, a toolchain or a build folder out of the home folder. */
const WRITTEN_FOLDERS = [
  ...["TMPDIR", "XDG_CACHE_HOME", "XDG_DATA_HOME", "GOCACHE", "GOPATH", "GOMODCACHE", "CARGO_HOME", "CARGO_TARGET_DIR"],
  ...["RUSTUP_HOME", "GRADLE_USER_HOME", "UV_CACHE_DIR", "UV_PROJECT_ENVIRONMENT", "PIP_CACHE_DIR", "VIRTUAL_ENV"],
  ...["CONDA_PREFIX", "PYENV_ROOT", "npm_config_cache", "NPM_CONFIG_CACHE", "PNPM_HOME", "YARN_CACHE_FOLDER"],
  ...["COREPACK_HOME", "CCACHE_DIR", "SCCACHE_DIR"],
];
const MAX_OVERLAYS = 48;

/** Whether commands under this `sandbox` setting see a worktree at the checkout's path. */
export const hasMounts = (sandbox: unknown): boolean => process.platform === "linux" && sandbox !== false;

/** A folder or file of the host, and the place at which a command sees it. */
export interface Bind {
  source: string;
  path: string;
  readOnly?: boolean;
}

type Worktree = { slot: Slot; record: SlotRecord };
type Part = Bind & { overlay?: Overlay };

export interface ViewPlan extends View {
  worktree?: Worktree;
  /** The host's folders that get an overlay, as far as they lie in a `disposable` one. Default: all those. */
  overlaid?: string[];
  sealed?: SealedView;
}

const isInAny = (folders: readonly string[], path: string): boolean => folders.some((folder) => isWithin(folder, path));

/** No overlay can be put on a folder with a mount in it. Its hidden folders, which hold the caches, get one each. */
export function withoutMountsInside(
  folder: string,
  host: { mounts: readonly string[]; foldersIn(folder: string): string[] },
): string[] {
  if (!host.mounts.some((mount) => mount !== folder && isWithin(folder, mount))) return [folder];
  return host.foldersIn(folder).flatMap((inner) => withoutMountsInside(inner, host));
}

function cachesIn(folder: string): string[] {
  const names = namesIn(folder).filter((name) => /\/\.|\/go(\/|$)/.test(join(folder, name)));
  return names.map((name) => join(folder, name)).filter((path) => lstatIfPresent(path)?.isDirectory());
}

/** The folders in which tools expect to write. */
function writtenFolders(record: SlotRecord, env: Environment): string[] {
  const named = WRITTEN_FOLDERS.flatMap((name) => env[name]?.split(":") ?? []);
  return withoutPrivate(realPaths([...homes(env), "/tmp", "/var/tmp", ...named]), record, env).filter(
    (path) => path !== "/" && !/^\/(dev|proc|sys|run)(\/|$)/.test(path) && statOf(path)?.isDirectory(),
  );
}

function withoutPrivate(paths: readonly string[], record: SlotRecord, env: Environment): string[] {
  const hidden = [record.checkout, ...privateFolders(env, record)];
  return paths.filter((path) => !hidden.some((folder) => isWithin(folder, path)));
}

async function overlaysFor(wanted: readonly string[], { slot, record }: Worktree, env: Environment): Promise<string[]> {
  if (!record.overlays) return [];
  const host = { mounts: mountPoints(), foldersIn: cachesIn };
  const folders = wanted.flatMap((folder) => withoutMountsInside(folder, host));
  return canLieBelow(outermost(withoutPrivate(folders, record, env)).slice(0, MAX_OVERLAYS), slot.folder);
}

/** Under a seal the written folders start empty, and only the toolchains in them are overlays. */
async function planWrites(
  worktree: Worktree,
  {
    env,
    root,
    program,
    kept = [],
    promised = [],
    searchPath = env.PATH,
  }: ViewOptions & { env: Environment; root: string },
): Promise<Pick<ViewPlan, "disposable" | "overlaid" | "sealed">> {
  const { record } = worktree;
  const { seal, checkout } = record;
  const written = [...new Set([...writtenFolders(record, env), ...promised])];
  const own = privateFolders(env, record);
  const needed = seal?.shown && program ? programPaths(program, env) : [];
  const isProgram = (path: string): boolean => !statOf(path)?.isDirectory() || basename(path) === "node_modules";
  const shown = [
    ...showable([...needed, ...(seal?.shown ? furtherPrograms(searchPath, env) : [])], { env, closed: own }),
    // With the worktree at its own path, the program may be a file of the checkout.
    ...needed.filter((path) => root !== checkout && isWithin(checkout, path) && isProgram(path)),
  ];
  const sealed = seal && planSealedView(seal, { root, emptied: [...written, ...own], shown, kept });
  if (!sealed || !seal.shown) return { disposable: await overlaysFor(written, worktree, env), sealed };
  const disposable = outermost(written);
  const toolchains = sealed.shown.filter(
    (path) => seal.shown?.includes(path) && lstatIfPresent(path)?.isDirectory() && isInAny(disposable, path),
  );
  return { disposable, overlaid: await overlaysFor(toolchains, worktree, env), sealed };
}

interface ViewOptions {
  /** Leaves the worktree where it is, and the checkout too. */
  ownPath?: boolean;
  /** An agent's own program, which a seal has to leave its files and its login. */
  program?: { command: string; args?: readonly string[] };
  /** The PATH of its commands, if that is not its own. */
  searchPath?: string;
  /** The host's paths that the caller mounts. */
  kept?: readonly string[];
  /** Where the caller has already been told that the worktree is. */
  root?: string;
  /** The folders that the caller has already been told are disposable, perhaps under other variables. */
  promised?: readonly string[];
}

/** `cwd` must be free of symbolic links. */
export async function planView(cwd: string, env: Environment, options: ViewOptions = {}): Promise<ViewPlan> {
  const found = worktreeAround(cwd);
  if (!found || process.platform !== "linux")
    return { root: found?.root ?? cwd, dir: cwd, disposable: [], offline: found ? { UV_OFFLINE: "1" } : {} };
  const { slot, record } = found;
  const { root = options.ownPath ? slot.root : record.checkout } = options;
  const hasVirtualEnv = record.mirrors.some(({ path }) => /(^|\/)\.venv$/.test(path));
  return {
    root,
    dir: root + cwd.slice(slot.root.length),
    ignored: record.lower,
    ...(await planWrites(found, { ...options, env, root })),
    // No copy keeps the status times by which uv knows that a project is installed, so it would build it again.
    offline: { UV_OFFLINE: "1", ...(hasVirtualEnv && { UV_NO_SYNC: "1" }) },
    worktree: { slot, record },
  };
}

/** Where confined commands see a worktree, and which other folders they can write in to no lasting effect. */
export async function viewOf(cwd: string, env: Environment): Promise<View> {
  const { root, dir, ignored, disposable, offline } = await planView(realPaths([cwd])[0] ?? cwd, env);
  return { root, dir, ignored, disposable, offline };
}

export interface Mounts {
  /** The first is the worktree's. */
  binds: Bind[];
  /** Gives the arguments of the `bwrap` to start, for those of the one that has the binds. */
  around(inner: readonly string[]): string[];
  /** How many `bwrap` processes stand between the caller and the command. */
  launchers: number;
}

/** The number of commands that are running in each worktree. */
const running = new Map<string, number>();

/** Prepares the mounts of a view for one command. */
export async function withMounts<Result>(view: ViewPlan, use: (mounts: Mounts) => Promise<Result>): Promise<Result> {
  if (!view.worktree) return use({ binds: [], around: (inner) => [...inner], launchers: 1 });
  const { slot, record } = view.worktree;
  const others = running.get(slot.root) ?? 0;
  const large = await largeParts(view.worktree, { root: view.root, isAlone: others === 0 });
  running.set(slot.root, (running.get(slot.root) ?? 0) + 1);
  mkdirSync(slot.disposable, { recursive: true });
  const folder = mkdtempSync(join(slot.disposable, "mounts-"));
  try {
    const parts: Part[] = [
      {
        source: slot.root,
        path: view.root,
        ...(record.lower && { overlay: { lower: record.lower, upper: slot.root } }),
      },
      ...hostParts(view, { lasting: slot.disposable, passing: folder }),
      ...large,
    ];
    const overlaid = parts.filter(({ overlay }) => overlay);
    if (overlaid.length === 0) return await use({ binds: parts, around: (inner) => [...inner], launchers: 1 });
    const { mounted, around } = prepareOverlays(
      folder,
      overlaid.flatMap(({ overlay }) => overlay ?? []),
    );
    const binds = parts.map((part) => ({ ...part, source: mounted[overlaid.indexOf(part)] ?? part.source }));
    return await use({ binds, around, launchers: 2 });
  } finally {
    running.set(slot.root, (running.get(slot.root) ?? 1) - 1);
    await removeTree(folder);
  }
}

/** Writes in the `disposable` folders go below `lasting`, and stay for the lease. Any others go below `passing`. */
function hostParts(
  { disposable, overlaid = disposable, sealed }: ViewPlan,
  { lasting, passing }: { lasting: string; passing: string },
): Part[] {
  const nameOf = (path: string): string => createHash("sha256").update(path).digest("hex").slice(0, 12);
  const folderFor = (path: string, parent = isInAny(disposable, path) ? lasting : passing): string => {
    const folder = join(parent, nameOf(path));
    makeUpper(folder, path);
    return folder;
  };
  const { emptied = [], shown = [], covered = [] } = sealed ?? {};
  const lowers = overlaid.filter((path) => isInAny(disposable, path));
  const emptyFile = join(passing, "empty");
  if (covered.length > 0) writeFileSync(emptyFile, "");
  return [
    ...emptied.map((path) => ({ source: folderFor(path), path })),
    ...shown.filter((path) => !lowers.includes(path)).map((path) => ({ source: path, path, readOnly: true })),
    ...lowers.map((lower) => ({ source: lower, path: lower, overlay: { lower, upper: folderFor(lower) } })),
    ...covered.map((path) => ({ source: statOf(path)?.isDirectory() ? folderFor(path, passing) : emptyFile, path })),
  ];
}

/**
 * A large ignored folder is an overlay of the checkout's own, whose writes go to its place in the worktree. A command
 * can turn the way to that place into a link, so the way is checked, and no other command may be running meanwhile.
 */
async function largeParts(
  { slot, record }: Worktree,
  { root, isAlone }: { root: string; isAlone: boolean },
): Promise<Part[]> {
  const present = record.large.filter((path) => lstatIfPresent(onDisk(record.checkout, path))).map(toText);
  const folders = present.map((path) => join(record.checkout, path)).filter((path) => statOf(path)?.isDirectory());
  const mounts = folders.length > 0 ? mountPoints() : [];
  const plain = folders.filter((folder) => !mounts.some((mount) => mount !== folder && isWithin(folder, mount)));
  const usable = await canLieBelow(plain, slot.folder);
  return present.flatMap((path) => {
    const [lower, upper] = [join(record.checkout, path), join(slot.root, path)];
    const bind = { source: lower, path: join(root, path) };
    if (!folders.includes(lower)) return { ...bind, readOnly: true };
    const isSafe = (isAlone || !path.includes("/")) && realPaths([upper])[0] === upper;
    return isSafe && usable.includes(lower) ? { ...bind, overlay: { lower, upper } } : [];
  });
}
