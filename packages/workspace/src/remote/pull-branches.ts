// The branch of a pull request only ever moves forward: each new commit has the branch's tip as its first parent, and no
// push is forced. So a commit that a person added cannot be lost.

import { type Checkout, openCheckout, readRules } from "../checkout/checkout.js";
import { exportLfsObjects } from "../checkout/filtered.js";
import { readIdentity } from "../checkout/identity.js";
import { takeRevision } from "../checkout/snapshot.js";
import { WorkspaceError } from "../errors.js";
import { Git } from "../git/command.js";
import { toText } from "../paths.js";
import { mergeChange } from "../store/commits.js";
import { readPointers } from "../store/lfs.js";
import { missingObjects, refsOf, Store } from "../store/store.js";
import { borrowing, copyHistory, usersObjects } from "../store/transfer.js";
import type { CommitLabel, Range, Snapshot, WorkspaceOptions } from "../types.js";
import { Remote, type RemoteLogin } from "./remote.js";

/** The commits of a pull request's base branch, and of its own branch if that exists. */
interface Tips {
  base: string;
  tip?: string;
}

/** The next commit of a branch. Paths are given from the top of the repository. */
export interface Addition {
  tree: string;
  parents: string[];
  /** What the change adds to the branch and the base together. */
  files: string[];
}

/** `with` says what the change, or the branch itself, cannot be merged with. */
type Conflicts = { conflicts: string[]; with: "base" | "branch" };

export async function remoteUrlOf({ cwd, remote }: { cwd: string; remote: string }): Promise<string> {
  return (await Remote.open({ git: new Git(cwd), root: cwd }, remote)).url();
}

/** Builds and pushes the commits of pull requests, in the private repository that has a run's change. */
export class PullBranches {
  private constructor(
    private readonly store: Store,
    private readonly checkout: Checkout,
    private readonly remote: Remote,
  ) {}

  static async open(options: WorkspaceOptions & { remote: string; login?: RemoteLogin }): Promise<PullBranches> {
    const checkout = await openCheckout(options);
    const store = await Store.open(checkout.stateDir, { ...checkout, root: options.origin ?? checkout.root });
    store.identity = () => readIdentity(checkout.git);
    return new PullBranches(store, checkout, await Remote.open(checkout, options.remote, options.login));
  }

  /** Fetches a branch as `git fetch` does, and gives its commit. Undefined if the remote has no such branch. */
  async fetch(branch: string): Promise<string | undefined> {
    const ref = `refs/heads/${branch}`;
    const tip = await this.remote.tipOf(ref);
    if (tip && (await missingObjects(usersObjects(this.store, this.checkout), [tip])).length > 0) {
      const flags = ["--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc"];
      await this.remote.run(["fetch", ...flags], { refs: [ref] });
    }
    return tip || undefined;
  }

  async contains(commit: string, ancestor: string): Promise<boolean> {
    const args = ["merge-base", "--is-ancestor", ancestor, commit];
    return (await borrowing(this.store, this.checkout).run(args, { accept: [1, 128] })).code === 0;
  }

  async read(commit: string): Promise<Pick<Addition, "tree" | "parents"> & { message: string }> {
    const text = await this.store.git.text(["cat-file", "commit", await this.store.resolve(commit)]);
    const [header, message] = [text.slice(0, text.indexOf("\n\n")), text.slice(text.indexOf("\n\n") + 2)];
    const parents = Array.from(header.matchAll(/^parent (\w+)$/gm), ([, id = ""]) => id);
    return { tree: await this.store.treeOf(commit), parents, message };
  }

  /**
   * What the branch becomes with the change and with all that is new on the base. `pushed` is an earlier form of the
   * change that the branch has had already. Only the difference is then added, so what a person undid stays undone.
   */
  add({ change, pushed, ...tips }: Tips & { change?: Range; pushed?: Range }): Promise<Addition | Conflicts> {
    return this.store.whileInUse(async () => {
      const { base, tip } = tips;
      const start = await this.#together(tips);
      if (typeof start !== "string") return { ...start, with: "base" };
      let range = change && (await this.store.resolveRange(pushed ? { from: pushed.to, to: change.to } : change));
      if (change && pushed && pushed.from !== change.from) {
        // Whatever lies between their two bases is no part of the change, and may be work that was never pushed.
        const [from, to] = [await this.#apply(pushed, base), await this.#apply(change, base)];
        if (typeof from !== "string") return { ...from, with: "base" };
        if (typeof to !== "string") return { ...to, with: "base" };
        range = { from, to };
      }
      const end = range ? await this.#apply(range, start) : start;
      if (typeof end !== "string") return { ...end, with: tip ? "branch" : "base" };
      const files = (await this.store.diff({ from: start, to: end })).map(({ path }) => toText(path));
      const parents = !tip ? [base] : start === tip ? [tip] : [tip, base];
      return { tree: await this.store.treeOf(end), parents, files };
    });
  }

  /** Makes the commit, and keeps it and its base for a run. */
  commit(
    { tree, parents }: Pick<Addition, "tree" | "parents">,
    { base, runId, message }: { base: string } & CommitLabel,
  ): Promise<{ snapshot: Snapshot; commit: string }> {
    const { store, checkout } = this;
    return store.whileInUse(async () => {
      const [taken, identity] = [
        await takeRevision(store, { checkout, revision: base, runId }),
        await store.identity(),
      ];
      const commit = await store.commit({ tree, parents, message });
      await store.keep(refsOf(runId), commit);
      return { snapshot: { ...taken, ...(identity && { identity }) }, commit };
    });
  }

  /** False if the branch has moved meanwhile, so that the commit does not follow its tip. */
  async push({ commit, branch, base }: { commit: string; branch: string; base: string }): Promise<boolean> {
    const { store, checkout, remote } = this;
    if (!branch.startsWith("espalier/"))
      throw new WorkspaceError("invalid_argument", `Only espalier/* branches are pushed, and ${branch} is none.`);
    const blobs = (await store.diff({ from: base, to: commit })).flatMap(({ after }) => after?.id ?? []);
    const pointers = (await readRules(checkout)).filters?.lfs
      ? [...(await readPointers(store.git, blobs)).values()]
      : [];
    if (pointers.length > 0) {
      await exportLfsObjects(store, checkout, commit);
      await remote.pushLfs(pointers.map(({ oid }) => oid));
    }
    const refusal = await remote.pushFrom(store, { refs: [`${commit}:refs/heads/${branch}`] });
    if (!refusal) return true;
    if (/\((fetch first|non-fast-forward)\)/.test(refusal)) return false;
    throw remote.failure("remote_refused", refusal);
  }

  /** A commit with the files of the branch and the base merged. It is the tip itself if that has the base. */
  async #together({ base, tip }: Tips): Promise<string | { conflicts: string[] }> {
    const { store, checkout } = this;
    await copyHistory(store, checkout, base);
    if (!tip) return base;
    await copyHistory(store, checkout, tip);
    const from = await borrowing(store, checkout).text(["merge-base", base, tip], { accept: [1] });
    if (from === base) return tip;
    if (!from) {
      throw new WorkspaceError(
        "history_missing",
        "The pull request's branch and its base have no commit in common here. In a shallow clone, run: git fetch --unshallow",
      );
    }
    await copyHistory(store, checkout, from);
    return this.#apply({ from, to: tip }, base);
  }

  async #apply(range: Range, onto: string): Promise<string | { conflicts: string[] }> {
    const merged = await mergeChange(this.store, range, { onto, rules: await readRules(this.checkout) });
    if ("conflicts" in merged) return { conflicts: merged.conflicts.map(toText) };
    return this.store.commit({ tree: merged.tree, parents: [onto], message: "Merged", identity: null });
  }
}
