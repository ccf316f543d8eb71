import { apply, isApplied } from "./checkout/apply.js";
import { type Checkout, openCheckout, readSettings, type Settings } from "./checkout/checkout.js";
import { publish } from "./checkout/publish.js";
import { takeRevision, takeSnapshot } from "./checkout/snapshot.js";
import { WorkspaceError } from "./errors.js";
import { MODE, tracks } from "./git/listing.js";
import { type BytePath, fromCaller, toCaller, toText } from "./paths.js";
import { RunRef } from "./remote/run-ref.js";
import { merge, type Replacement, rewrite, type Sides, toFileChange } from "./store/commits.js";
import { Store } from "./store/store.js";
import type {
  Change,
  CommitLabel,
  FileChange,
  Lease,
  MergeResult,
  Range,
  Snapshot,
  Workspace,
  WorkspaceOptions,
} from "./types.js";
import { Pool } from "./worktree/pool.js";

/** Opens the checkout that holds `cwd`, and creates its private repository if need be. Throws `not_a_repository`. */
export async function openWorkspace(options: WorkspaceOptions): Promise<Workspace> {
  const checkout = await openCheckout(options);
  const store = await Store.open(checkout.stateDir, checkout);
  return new GitWorkspace(checkout, store, options.shared && (await RunRef.open(store, checkout, options.shared)));
}

/** Checks the caller's commits and paths, and converts paths on their way in and out. */
class GitWorkspace implements Workspace {
  readonly root: string;
  readonly gitDir: string;
  readonly #checkout: Checkout;
  readonly #store: Store;
  readonly #pool: Pool;
  readonly #shared: RunRef | undefined;
  /** As of the last snapshot, so that all worktrees of a run treat files alike. */
  #settings: Settings | undefined;
  #closed = false;

  constructor(checkout: Checkout, store: Store, shared: RunRef | undefined) {
    this.root = checkout.root;
    this.gitDir = store.gitDir;
    this.#checkout = checkout;
    this.#store = store;
    this.#pool = new Pool(store);
    this.#shared = shared;
  }

  async snapshot({ runId, revision }: { runId: string; revision?: string }): Promise<Snapshot> {
    const [store, checkout] = [this.#store, this.#checkout];
    const settings = await readSettings(checkout);
    this.#settings = settings;
    return store.whileInUse(() =>
      revision === undefined
        ? takeSnapshot(store, { checkout, settings, runId })
        : takeRevision(store, { checkout, revision, runId }),
    );
  }

  async lease(name: string): Promise<Lease> {
    const [store, checkout] = [this.#store, this.#checkout];
    this.#settings ??= await readSettings(checkout);
    const { rules } = this.#settings;
    const commit = await store.resolve(name);
    const lease = this.#closed
      ? undefined
      : await store.whileInUse(() => this.#pool.lease({ store, checkout, rules, commit }));
    if (lease && !this.#closed) return { ...lease, capture: (label) => this.#capture(lease, label) };
    await lease?.release();
    throw new WorkspaceError("workspace_closed", "This workspace is closed. Open another to lease a worktree.");
  }

  async #capture(lease: Lease, label: Parameters<Lease["capture"]>[0]): Promise<Change | null> {
    const change = await lease.capture(label);
    if (change && !label.local) await this.#shared?.send([change.commit]);
    return change;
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

  async measure(range: Range): Promise<FileChange[]> {
    const differences = await this.#store.diff(await this.#store.resolveRange(range), { countLines: true });
    return differences.map((difference) => toFileChange(difference, this.#checkout.prefix));
  }

  async patch(
    range: Range,
    { binary, paths = [], maxBytes }: { binary?: boolean; paths?: readonly string[]; maxBytes?: number } = {},
  ): Promise<Buffer> {
    const { from, to } = await this.#store.resolveRange(range);
    const args = ["diff-tree", "-r", "-p", "--no-renames", ...(binary ? ["--binary"] : []), from, to];
    const only = paths.map((path) => `:(literal)${toText(fromCaller(this.#checkout.prefix, path) ?? path)}`);
    return (await this.#store.git.run([...args, "--", ...only], { maxBytes })).bytes;
  }

  async merge(options: Sides & CommitLabel): Promise<MergeResult> {
    const [ours, theirs] = [await this.#store.resolve(options.ours), await this.#store.resolve(options.theirs)];
    const result = await this.#store.whileInUse(() => merge(this.#store, { ...options, ours, theirs }));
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

  async publish({ runId, commit }: { runId: string; commit: string }): Promise<string> {
    const [store, checkout] = [this.#store, this.#checkout];
    if (this.#shared) return this.#shared.publish(await store.resolve(commit));
    return store.whileInUse(async () => publish(store, { checkout, runId, commit: await store.resolve(commit) }));
  }

  async apply(range: Range): Promise<FileChange[]> {
    const [store, checkout] = [this.#store, this.#checkout];
    const { rules } = await readSettings(checkout);
    const changes = await store.whileInUse(async () =>
      apply(store, { checkout, rules, range: await store.resolveRange(range) }),
    );
    return changes.map((change) => toFileChange(change, checkout.prefix));
  }

  async isApplied(range: Range): Promise<boolean> {
    const [store, checkout] = [this.#store, this.#checkout];
    const { rules } = await readSettings(checkout);
    return store.whileInUse(async () => isApplied(store, { checkout, rules, range: await store.resolveRange(range) }));
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#pool.close();
  }
}
