import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { Git } from "../git/command.js";
import type { Listing } from "../git/listing.js";
import { ancestorsOf, type BytePath, isWithin, literalPattern, onDisk, toText } from "../paths.js";
import { type Checkout, readIndex } from "./checkout.js";
import { isIgnoredDependency, type Project, type Untracked } from "./dependencies.js";
import { reasonToLeaveOut } from "./left-out.js";

/** Lists what git does not track in the checkout, apart from the state folder. */
export async function listUntracked({ git, statePath }: Pick<Checkout, "git" | "statePath">): Promise<Untracked> {
  const state = statePath === null ? [] : [`--exclude=/${literalPattern(toText(statePath))}`];
  const args = ["ls-files", "-z", "--others", "--exclude-standard", ...state];
  const [visible, ignored] = await Promise.all([git.fields(args), git.fields([...args, "--ignored", "--directory"])]);
  const paths = ignored.map((path) => path.replace(/\/$/, ""));
  // Git also lists a folder that is not ignored itself but holds only what is.
  const holders = new Set(paths.flatMap(ancestorsOf));
  return {
    visible,
    ignored: paths.filter((path) => !holders.has(path) && (statePath === null || !isWithin(statePath, path))),
  };
}

export function projectAt(root: string, tracked: Listing): Project {
  return {
    tracked,
    isVirtualEnv: (folder) => existsSync(onDisk(root, `${folder}/pyvenv.cfg`)),
    namesIn: (folder) => (existsSync(onDisk(root, `${folder}/`)) ? readdirSync(onDisk(root, folder), "latin1") : []),
    reasonToLeaveOut: (path) => reasonToLeaveOut(root, path),
  };
}

export function isRepository(checkout: Checkout, path: BytePath): boolean {
  return existsSync(onDisk(checkout.root, `${path}/.git`));
}

/** What a copy of a submodule or nested repository leaves out: its git folder and its ignored files, at any depth. */
export async function privatePathsIn(checkout: Checkout, repository: BytePath): Promise<BytePath[]> {
  const root = join(checkout.root, toText(repository));
  const git = new Git(root);
  const [untracked, index] = await Promise.all([listUntracked({ git, statePath: null }), readIndex({ git })]);
  const full = (path: BytePath): BytePath => `${repository}/${path}`;
  const project = projectAt(root, index);
  const wanted = (path: BytePath): boolean =>
    isIgnoredDependency(path, project) ||
    checkout.include.some((included) => isWithin(included, full(path)) || isWithin(full(path), included));

  const inner = [
    ...index.submodules,
    ...untracked.visible.filter((path) => path.endsWith("/")).map((path) => path.slice(0, -1)),
  ].map(full);
  const paths = [".git", ...untracked.ignored.filter((path) => !wanted(path))].map(full);
  for (const path of inner) if (isRepository(checkout, path)) paths.push(...(await privatePathsIn(checkout, path)));
  return paths;
}
