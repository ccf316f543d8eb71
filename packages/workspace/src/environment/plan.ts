// Decides what a run gets of the files that the checkout has and git does not hold.

import { existsSync, realpathSync } from "node:fs";
import type { Checkout } from "../checkout/checkout.js";
import { sortUntracked, type Untracked } from "../checkout/dependencies.js";
import { mayBeSecret, reasonToLeaveOut } from "../checkout/left-out.js";
import { isRepository, privatePathsIn, projectAt } from "../checkout/untracked.js";
import { lstatIfPresent } from "../files.js";
import { type Listing, tracks } from "../git/listing.js";
import { ancestorsOf, type BytePath, isUnderAny, isWithin, onDisk, toBytes } from "../paths.js";
import type { LeftOutFile } from "../types.js";
import type { Mirror } from "../worktree/mirror.js";
import { filesIn, isBuildFolder, isConfiguredFolder, isLarge } from "./ignored-files.js";
import { isNamedAsOutput } from "./stale.js";

export interface Plan {
  /** What is copied when the run starts. */
  mirrors: Mirror[];
  /** What is too large to copy, and is mounted from the checkout itself. Its `skip` is covered in the worktree. */
  large: Mirror[];
  withheld: { path: BytePath; reason: LeftOutFile["reason"] }[];
  /** The build outputs that a seal leaves out, so that a check which needs one gets it built. */
  outputs?: BytePath[];
}

export interface PlanOptions {
  tracked: Listing;
  untracked: Untracked;
  /** Whether to leave out all ignored files but dependencies and included paths. */
  installedOnly: boolean;
  /** Under a seal, the absolute paths to leave out even of those. */
  hidden?: readonly string[];
  overlays: boolean;
}

export async function planEnvironment(checkout: Checkout, options: PlanOptions): Promise<Plan> {
  const { root, include } = checkout;
  const { tracked, untracked } = options;
  const project = projectAt(root, tracked);
  const { files, carried, repositories } = sortUntracked(untracked, { ...project, include });
  const [top, state] = [toBytes(root), toBytes(checkout.stateDir)];
  const stateIn = (source: BytePath): BytePath[] => (isWithin(source, state) ? [state] : []);
  const fits = (path: BytePath): boolean =>
    !ancestorsOf(path).some((folder) => tracked.files.has(folder)) && existsSync(onDisk(root, path));
  /** A link to something that the worktree has anyway stays a link. Any other is replaced by what it points to. */
  const isShared = (path: BytePath): boolean =>
    tracks(tracked, path) || carried.some((folder) => isWithin(folder, path));

  const plan: Plan = { mirrors: [], large: [], withheld: [] };
  for (const path of carried.filter(fits)) {
    const real = realpathSync.native(onDisk(root, path), "latin1");
    const source = isWithin(top, real) && isShared(real.slice(top.length + 1)) ? `${top}/${path}` : real;
    plan.mirrors.push({ path, source, skip: stateIn(source), kind: "dependency" });
  }
  for (const path of [...repositories.filter((path) => !tracks(tracked, path)), ...tracked.submodules]) {
    if (!fits(path) || !isRepository(checkout, path)) continue;
    const source = `${top}/${path}`;
    const skip = (await privatePathsIn(checkout, path)).map((inner) => `${top}/${inner}`);
    plan.mirrors.push({ path, source, skip: [...skip, ...stateIn(source)], kind: "repository" });
  }
  for (const path of files) {
    const reason = project.reasonToLeaveOut(path);
    if (reason) plan.withheld.push({ path, reason });
  }
  if (options.hidden) {
    // A configured folder cannot be built again without its settings.
    const outputs = untracked.ignored.filter(
      (path) => isNamedAsOutput(path) && !carried.includes(path) && !isConfiguredFolder(`${top}/${path}`),
    );
    return { ...plan, mirrors: without(options.hidden, plan.mirrors), outputs };
  }
  if (options.installedOnly) return plan;

  const taken = new Set(plan.mirrors.map(({ path }) => path));
  for (const path of partsBeside(untracked.ignored, taken, project.namesIn).filter(fits)) {
    const source = `${top}/${path}`;
    if (source === state) continue;
    const secrets = secretsAt(root, path).filter((file) => !isWithin(state, `${top}/${file}`));
    plan.withheld.push(...secrets.map((file) => ({ path: file, reason: "secret" as const })));
    if (secrets.includes(path)) continue;
    const skip = [...secrets.map((file) => `${top}/${file}`), ...stateIn(source)];
    const mirror: Mirror = { path, source, skip, kind: "ignored" };
    if (!isLarge(source, skip)) plan.mirrors.push(mirror);
    else if (options.overlays) plan.large.push(mirror);
    // Without its build folder each check would compile everything, which takes longer than a copy.
    else if (isBuildFolder(source)) plan.mirrors.push(mirror);
    else plan.withheld.push({ path, reason: "large" });
  }
  return plan;
}

function without(hidden: readonly string[], mirrors: readonly Mirror[]): Mirror[] {
  const paths = hidden.map(toBytes);
  return mirrors
    .filter(({ source }) => !paths.includes(source))
    .map((mirror) => ({ ...mirror, skip: [...mirror.skip, ...paths.filter((path) => isWithin(mirror.source, path))] }));
}

/** `paths` without the `taken` ones. A folder that holds one of those gives way to the rest of what it holds. */
function partsBeside(
  paths: readonly BytePath[],
  taken: ReadonlySet<BytePath>,
  namesIn: (folder: BytePath) => BytePath[],
): BytePath[] {
  const holders = new Set([...taken].flatMap(ancestorsOf));
  const partsOf = (path: BytePath): BytePath[] => {
    if (isUnderAny(taken, path)) return [];
    return holders.has(path) ? namesIn(path).flatMap((name) => partsOf(`${path}/${name}`)) : [path];
  };
  return paths.flatMap(partsOf);
}

/** The secret files at or below an ignored path. Of a folder's files, only those with a telling name are read. */
function secretsAt(root: string, path: BytePath): BytePath[] {
  const stats = lstatIfPresent(onDisk(root, path));
  if (stats?.isSymbolicLink()) return mayBeSecret(path) ? [path] : [];
  const suspects = stats?.isDirectory() ? filesIn(toBytes(root), path).filter(mayBeSecret) : [path];
  return suspects.filter((file) => reasonToLeaveOut(root, file) === "secret");
}
