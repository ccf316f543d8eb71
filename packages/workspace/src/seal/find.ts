// A seal shows a command only the system and its toolchains. This searches those for what must be hidden even there.

import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type Checkout, openCheckout, readIndex } from "../checkout/checkout.js";
import { checkoutsOf, repositoryAt } from "../checkout/repository.js";
import { listUntracked } from "../checkout/untracked.js";
import { planEnvironment } from "../environment/plan.js";
import { WorkspaceError } from "../errors.js";
import { lstatIfPresent, namesIn, textOf } from "../files.js";
import { foldersUpFrom, isWithin, outermost, toText } from "../paths.js";
import { runProcess } from "../process/run-process.js";
import { homes, realPaths } from "../sandbox/host-files.js";
import { hasMounts } from "../sandbox/view.js";
import { missingObjects } from "../store/store.js";
import type { Seal, SealOptions } from "../types.js";
import { isInstallRecord } from "../worktree/installs.js";
import { showable } from "./mounts.js";
import { npmName, type Spot, spotsOfProject } from "./own-packages.js";
import { toolchainPaths } from "./toolchains.js";

/** The system's folders in which packages are installed. */
const SYSTEM_PACKAGES = ["/usr/lib", "/usr/lib64", "/usr/local", "/usr/share/nodejs", "/usr/share/gocode"];

/** What tools keep among installed packages, and have made from the project's code or fetched with it. */
const CACHES: Spot[] = [
  { folder: /\/node_modules$/, name: /^\.(?!(bin|pnpm|store|bun|deno)$)/ },
  { folder: /\.egg-info$/, name: /^SOURCES\.txt$/ },
  { folder: /\/caches$/, name: /^build-cache-\d+$/ },
  { folder: /\/mod\/cache$/, name: /^vcs$/ },
  { folder: /\/pnpm$/, name: /^store$/ },
];

/** The user's own sessions with an agent, beside its login. One of them may have written the fix. */
const SESSIONS = [
  ...[".claude/projects", ".claude/file-history", ".claude/history.jsonl", ".codex/sessions", ".codex/worktrees"],
  ...[".gemini/tmp", ".gemini/history", ".local/share/opencode/storage", ".local/share/opencode/snapshot"],
];

async function foldersBelow(roots: readonly string[]): Promise<string[]> {
  const folders: string[] = [];
  if (roots.length === 0) return folders;
  // What `find` may not read, no command can read either.
  const args = [...roots, "-type", "d"];
  const { exitCode } = await runProcess({ command: "find", args, cwd: "/", onLine: (line) => void folders.push(line) });
  if (exitCode === null) throw new WorkspaceError("sandbox_unavailable", "The search for copies was ended. Try again.");
  return folders;
}

function pathsAt(spots: readonly Spot[], folders: readonly string[]): string[] {
  return folders.flatMap((folder) => {
    const here = spots.filter((spot) => spot.folder.test(folder));
    const names = here.length > 0 ? namesIn(folder).filter((name) => here.some((spot) => spot.name.test(name))) : [];
    // A link leads to the worktree, or to something that is hidden or searched in its turn.
    return names.map((name) => join(folder, name)).filter((path) => !lstatIfPresent(path)?.isSymbolicLink());
  });
}

/** The npm packages that are installed under another name than their own, if that is one of the project's. */
function aliasesAt(spots: readonly Spot[], folders: readonly string[]): string[] {
  return folders.filter((folder) => {
    const name = /\/node_modules\/(@[^/]+\/)?[^/@]+$/.test(folder) && npmName(textOf(join(folder, "package.json")));
    const path = `/node_modules/${name}`;
    return name && spots.some((spot) => spot.folder.test(dirname(path)) && spot.name.test(basename(path)));
  });
}

/** The repositories, with their files, that have a first or a recent commit of the project. */
async function clonesAmong(folders: readonly string[], { git }: Checkout): Promise<string[]> {
  const stores = folders.filter((folder) => basename(folder) === "objects" && existsSync(join(folder, "..", "HEAD")));
  if (stores.length === 0) return [];
  const listed = (flag: string): Promise<string[]> => git.lines(["rev-list", "--all", flag]);
  const commits = [...new Set([...(await listed("--max-parents=0")), ...(await listed("--max-count=1000"))])];
  const clones: string[] = [];
  for (const objects of stores) {
    const missing = await missingObjects(git.with({ GIT_OBJECT_DIRECTORY: objects }), commits).catch(() => commits);
    if (missing.length < commits.length) clones.push(dirname(objects).replace(/\/\.git$/, ""));
  }
  return clones;
}

function requireReadable(paths: readonly string[], allowed: readonly string[]): void {
  for (const path of paths.filter((one) => !allowed.includes(one))) {
    const problem = existsSync(path)
      ? "It holds a home folder, or holds or lies in the checkout or the state folder. Name only what the tests need."
      : "There is no such file or folder.";
    throw new WorkspaceError("invalid_argument", `${path} cannot be made readable. ${problem}`);
  }
}

/** Looks at this machine as it is now. Give the result to `openWorkspace`. */
export async function findSeal({ readable = [], hidden = [], ...options }: SealOptions): Promise<Required<Seal>> {
  const checkout = await openCheckout(options);
  const { root, commonDir, stateDir } = checkout;
  const [tracked, untracked] = await Promise.all([readIndex(checkout), listUntracked(checkout)]);
  const { mirrors } = await planEnvironment(checkout, { tracked, untracked, installedOnly: true, overlays: false });
  const dependencies = mirrors.map(({ source }) => toText(source));
  const repository = repositoryAt(root);
  const checkouts = realPaths(repository ? checkoutsOf(repository) : []);
  const toolchains = toolchainPaths(process.env, { root, dependencies });
  const closed = [root, commonDir, stateDir, ...checkouts];
  // A folder on the PATH may be a part of another clone, which no search inside that folder would show.
  const above = new Set(realPaths(toolchains).flatMap(foldersUpFrom));
  const stores = [...above].filter((folder) => !closed.includes(folder)).map((folder) => join(folder, ".git/objects"));
  const around = await clonesAmong(stores, checkout);
  const named = showable(readable, { env: process.env, closed });
  requireReadable(readable, named);
  const shown = [...new Set([...showable(toolchains, { env: process.env, closed: [...closed, ...around] }), ...named])];

  // Without mounts, nothing outside the worktree can be hidden.
  const outside = hasMounts(options.sandbox) ? [...SYSTEM_PACKAGES, ...shown] : [];
  const folders = await foldersBelow(outermost(realPaths([...outside, ...dependencies])));
  const spots = spotsOfProject([...tracked.files.keys()].map(toText), (path) => textOf(join(root, path)));
  // An untracked repository has no commit that says which of its files belong to the past.
  const nested = mirrors.filter(({ kind, path }) => kind === "repository" && !tracked.submodules.includes(path));
  const found = [
    ...pathsAt(spots, folders),
    ...aliasesAt(spots, folders),
    ...pathsAt(CACHES, folders).filter((path) => !isInstallRecord(path)),
    ...(await clonesAmong(folders, checkout)),
    ...nested.map(({ source }) => toText(source)),
    ...checkouts,
    ...realPaths([...hidden, ...homes(process.env).flatMap((home) => SESSIONS.map((path) => join(home, path)))]),
  ];
  return { shown, hidden: [...new Set(found)].filter((path) => !isWithin(path, root)).sort() };
}
