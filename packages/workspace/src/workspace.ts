import { join } from "node:path";
import { apply, isApplied } from "./checkout/apply.js";
import { branchCommit, findUncommitted } from "./checkout/branch.js";
import { type Checkout, openCheckout, readRules } from "./checkout/checkout.js";
import { findUnreadable } from "./checkout/filtered.js";
import { readIdentity } from "./checkout/identity.js";
import { publish } from "./checkout/publish.js";
import { RunRefs } from "./checkout/run-refs.js";
import { takeRevision, takeSnapshot } from "./checkout/snapshot.js";
import { Environments } from "./environment/environments.js";
import { releaseEnvironment } from "./environment/fixed.js";
import { WorkspaceError } from "./errors.js";
import { removeTree } from "./files.js";
import { readBlobs } from "./git/blobs.js";
import type { FileRules } from "./git/folder.js";
import { MODE, tracks } from "./git/listing.js";
import { type BytePath, fromCaller, toCaller, toText } from "./paths.js";
import { RunRef } from "./remote/run-ref.js";
import { merge, move, type Replacement, rewrite, type Sides, squash, toFileChange } from "./store/commits.js";
import { readerOf } from "./store/reader.js";
import { refsOf, Store } from "./store/store.js";
import type {
  AttemptName,
  Change,
  CommitLabel,
  FileChange,
  Lease,
  LeaseOptions,
  MergeResult,
  Range,
  RunEnvironment,
  Snapshot,
  Uncommitted,
  Workspace,
  WorkspaceOptions,
} from "./types.js";
import { Pool } from "./worktree/pool.js";

/** Opens the checkout that holds `cwd`, and creates its private repository if need be. Throws `not_a_repository`. */
export async function openWorkspace(options: WorkspaceOptions): Promise<Workspace> {
  const checkout = await openCheckout(options);
  const store = await Store.open(checkout.stateDir, { ...checkout, root: options.origin ?? checkout.root });
  // A run keeps the identity that it began with, so that a step which is repeated elsewhere gives the same commit.
  let identity = options.snapshot && Promise.resolve(options.snapshot.identity);
  store.identity = () => {
    identity ??= readIdentity(checkout.git);
    return identity;
  };
  const shared = options.shared && (await RunRef.open(store, checkout, options.shared));
  const refs = new RunRefs(store, checkout);
  if (options.snapshot) refs.note(options.snapshot);
  return new GitWorkspace(checkout, store, { shared, refs, environments: new Environments(store, checkout, options) });
}

/** Checks the caller's commits and paths, and converts paths on their way in and out. */
class GitWorkspace implements Workspace {
  readonly root: string;
  readonly dir: string;
  readonly gitDir: string;
  readonly #checkout: Checkout;
  readonly #store: Store;
  readonly #pool: Pool;
  readonly #environments: Environments;
  readonly #refs: RunRefs;
  readonly #shared: RunRef | undefined;
  /** As of the last snapshot, so that all worktrees of a run treat files alike. */
  #knownRules: FileRules | undefined;
  /** The first of each run. */
  readonly #snapshots = new Map<string, Snapshot>();
  #closed = false;

  constructor(
    checkout: Checkout,
    store: Store,
    { shared, refs, environments }: { shared?: RunRef; refs: RunRefs; environments: Environments },
  ) {
    this.root = checkout.root;
    this.dir = join(checkout.root, toText(checkout.prefix));
    this.gitDir = store.gitDir;
    this.#checkout = checkout;
    this.#store = store;
    this.#pool = new Pool(store);
    this.#refs = refs;
    this.#shared = shared;
    this.#environments = environments;
  }

  async snapshot({ runId, revision }: { runId: string; revision?: string }): Promise<Snapshot> {
    const [store, checkout] = [this.#store, this.#checkout];
    const sinceMs = Date.now();
    const [rules, identity] = await Promise.all([readRules(checkout), store.identity()]);
    this.#knownRules = rules;
    const snapshot = await store.whileInUse(async () => {
      const taken = await (revision === undefined
        ? takeSnapshot(store, { checkout, rules, runId })
        : takeRevision(store, { checkout, revision, runId }));
      return {
        ...taken,
        ...(identity && { identity }),
        ...(await findUnreadable(store, { checkout, rules, commit: taken.commit })),
      };
    });
    this.#refs.note(snapshot);
    if (this.#snapshots.has(runId)) return snapshot;
    this.#snapshots.set(runId, snapshot);
    this.#environments.startRun(revision === undefined ? { commit: snapshot.commit, sinceMs } : undefined);
    return snapshot;
  }

  async lease(name: string, options: LeaseOptions = {}): Promise<Lease> {
    const [store, checkout] = [this.#store, this.#checkout];
    const rules = await this.#rules();
    const commit = await store.resolve(name);
    const [refs, order] = await Promise.all([
      this.#refs.of(commit),
      this.#closed ? undefined : this.#environments.orderFor(options),
    ]);
    const lease =
      order && (await store.whileInUse(() => this.#pool.lease({ store, checkout, rules, commit, refs, ...order })));
    if (lease && !this.#closed) return this.#sharing(lease);
    await lease?.release();
    throw new WorkspaceError("workspace_closed", "This workspace is closed. Open another to lease a worktree.");
  }

  async #rules(): Promise<FileRules> {
    this.#knownRules ??= await readRules(this.#checkout);
    return this.#knownRules;
  }

  /** The lease, with its captures sent to the remote if the workspace has one. */
  #sharing(lease: Lease): Lease {
    let name: string | undefined;
    return {
      ...lease,
      assign(attempt) {
        name = attempt.name;
        return lease.assign(attempt);
      },
      capture: async (label) => {
        const change = await lease.capture(label);
        if (change && !label.local)
          await this.#shared?.send([change.commit], { attempt: change.nestedRepositories ? undefined : name });
        return change;
      },
    };
  }

  async findAttempt(attempt: AttemptName): Promise<Change | null> {
    await this.#store.whileInUse(() => this.#pool.salvageAttempt(attempt));
    const range = await this.#store.workOf(attempt);
    if (!range) return null;
    await this.#shared?.send([range.to], { attempt: attempt.name });
    const { from: base, to: commit } = range;
    return { base, commit, ref: `${refsOf(attempt.runId)}/${commit}`, files: await this.measure(range) };
  }

  environment(): Promise<RunEnvironment> {
    return this.#environments.describe();
  }

  async treeOf(commit: string): Promise<string> {
    return this.#store.treeOf(await this.#store.resolve(commit));
  }

  async notIn(commit: string, others: readonly string[]): Promise<string[]> {
    const revisions = [`^${await this.#store.resolve(commit)}`];
    for (const other of others) revisions.push(await this.#store.resolve(other));
    const outside = new Set(
      await this.#store.git.lines(["rev-list", "--stdin"], { input: `${revisions.join("\n")}\n` }),
    );
    return others.filter((_, index) => outside.has(revisions[index + 1] ?? ""));
  }

  async listFiles(commit: string): Promise<string[]> {
    const { files } = await this.#store.listing(await this.#store.resolve(commit));
    return Array.from(files.keys(), (path) => toCaller(this.#checkout.prefix, path));
  }

  measure(range: Range): Promise<FileChange[]> {
    return readerOf(this.#store, this.#checkout.prefix).measure(range);
  }

  patch(...request: Parameters<Workspace["patch"]>): Promise<Buffer> {
    return readerOf(this.#store, this.#checkout.prefix).patch(...request);
  }

  async merge(options: Sides & CommitLabel): Promise<MergeResult> {
    const [ours, theirs] = [await this.#store.resolve(options.ours), await this.#store.resolve(options.theirs)];
    const rules = await this.#rules();
    return this.#deliver(await this.#store.whileInUse(() => merge(this.#store, { ...options, ours, theirs, rules })));
  }

  async move(range: Range, options: { onto: string } & CommitLabel): Promise<MergeResult> {
    const [resolved, onto] = [await this.#store.resolveRange(range), await this.#store.resolve(options.onto)];
    const rules = await this.#rules();
    return this.#deliver(await this.#store.whileInUse(() => move(this.#store, resolved, { ...options, onto, rules })));
  }

  async squash(range: Range, label: CommitLabel): Promise<string> {
    const store = this.#store;
    const commit = await store.whileInUse(async () => squash(store, await store.resolveRange(range), label));
    await this.#shared?.send([commit]);
    return commit;
  }

  async #deliver(result: { commit: string } | { conflicts: BytePath[] }): Promise<MergeResult> {
    if ("conflicts" in result)
      return { conflicts: result.conflicts.map((path) => toCaller(this.#checkout.prefix, path)) };
    await this.#shared?.send([result.commit]);
    return result;
  }

  async readFile(commit: string, path: string): Promise<string | null> {
    const { files } = await this.#store.listing(await this.#store.resolve(commit));
    const entry = files.get(fromCaller(this.#checkout.prefix, path) ?? "");
    if (!entry || entry.mode === MODE.submodule) return null;
    return (await this.#store.git.run(["cat-file", "blob", entry.id])).bytes.toString();
  }

  async readFiles(commit: string, paths: readonly string[], maxBytes: number): Promise<Map<string, string>> {
    const { files } = await this.#store.listing(await this.#store.resolve(commit));
    const found = paths.flatMap((path) => {
      const id = files.get(fromCaller(this.#checkout.prefix, path) ?? "")?.id;
      return id ? { path, id } : [];
    });
    const blobs = await readBlobs(
      this.#store.git,
      found.map(({ id }) => id),
      maxBytes,
    );
    return new Map(found.map(({ path, id }) => [path, blobs.get(id)?.toString() ?? ""]));
  }

  async existing(commit: string, paths: readonly string[]): Promise<string[]> {
    const listing = await this.#store.listing(await this.#store.resolve(commit));
    return paths.filter((path) => {
      const inside = fromCaller(this.#checkout.prefix, path);
      return inside !== null && tracks(listing, inside);
    });
  }

  async rewrite(options: { commit: string; files: Record<string, Replacement> } & CommitLabel): Promise<string> {
    const files = new Map<BytePath, Replacement>();
    for (const [path, replacement] of Object.entries(options.files)) {
      const inside = fromCaller(this.#checkout.prefix, path);
      if (!inside) {
        throw new WorkspaceError("invalid_argument", `Cannot rewrite "${path}". Name a file inside ${this.root}.`);
      }
      files.set(inside, replacement);
    }
    const store = this.#store;
    const commit = await store.whileInUse(async () =>
      rewrite(store, { ...options, commit: await store.resolve(options.commit), files }),
    );
    await this.#shared?.send([commit]);
    return commit;
  }

  async send(commits: readonly string[]): Promise<void> {
    if (!this.#shared) throw new WorkspaceError("invalid_argument", "This workspace has no remote. Open it as shared.");
    await this.#shared.send(await Promise.all(commits.map((commit) => this.#store.resolve(commit))));
  }

  async publish(options: Parameters<Workspace["publish"]>[0]): Promise<string> {
    const { runId, snapshot = this.#snapshots.get(runId) } = options;
    const [store, checkout] = [this.#store, this.#checkout];
    const commit = await store.whileInUse(async () => {
      const head = await store.resolve(options.commit);
      const forBranch = snapshot ? await branchCommit(store, snapshot, head) : head;
      if (forBranch !== head) await store.keep(refsOf(runId), forBranch);
      return forBranch;
    });
    if (this.#shared) return this.#shared.publish(commit);
    return store.whileInUse(() => publish(store, { checkout, runId, commit }));
  }

  async uncommitted({ snapshot, commit }: { snapshot: Snapshot; commit: string }): Promise<Uncommitted> {
    const store = this.#store;
    const found = await store.whileInUse(async () => findUncommitted(store, snapshot, await store.resolve(commit)));
    const shown = (paths: BytePath[]): string[] => paths.map((path) => toCaller(this.#checkout.prefix, path));
    return { edited: shown(found.edited), untracked: shown(found.untracked) };
  }

  async apply(range: Range): Promise<FileChange[]> {
    const [store, checkout] = [this.#store, this.#checkout];
    const rules = await readRules(checkout);
    const changes = await store.whileInUse(async () =>
      apply(store, { checkout, rules, range: await store.resolveRange(range) }),
    );
    return changes.map((change) => toFileChange(change, checkout.prefix));
  }

  async isApplied(range: Range): Promise<boolean> {
    const [store, checkout] = [this.#store, this.#checkout];
    const rules = await readRules(checkout);
    return store.whileInUse(async () => isApplied(store, { checkout, rules, range: await store.resolveRange(range) }));
  }

  forget(runId: string): Promise<void> {
    releaseEnvironment(this.#store, runId);
    return removeTree(join(this.gitDir, refsOf(runId)));
  }

  async close({ ended = false } = {}): Promise<void> {
    this.#closed = true;
    await this.#pool.close();
    await this.#environments.close({ ended });
  }
}
