// On the remote, a run is the one ref refs/espalier/runs/<runId>: a chain of empty commits, its links. A link's first
// parent is the link before, its other parents are the commits that it sends, and its message has its sender's epoch.
// The message also names the attempt whose work a commit is, so that an owner on another machine can find that work.
// The ref only ever moves forward. So once a new owner has added a link, the remote refuses every push of the old one.

import type { Checkout } from "../checkout/checkout.js";
import { WorkspaceError } from "../errors.js";
import type { Git } from "../git/command.js";
import { isAncestor } from "../git/commits.js";
import { missingObjects, refsOf, type Store } from "../store/store.js";
import { borrowing, importObjects } from "../store/transfer.js";
import type { Sharing } from "../types.js";
import { type Download, type Place, withDownload } from "./download.js";
import { Remote, withRetries } from "./remote.js";

export const RUN_REFS = "refs/espalier/runs/";

/** An owner holds work that is paid for, so it waits two minutes for a remote that is down. */
const OWNER_WAITS_MS = [1000, 2000, 4000, 8000, 15_000, 30_000, 60_000];
const MAX_RACES = 5;

interface Link {
  commits: readonly string[];
  /** Moves in the same transaction, provided that it is still at `from`. */
  branch?: { ref: string; from: string; to: string };
}

export class RunRef {
  readonly #ref: string;
  readonly #git: Git;
  readonly #waitsMs: readonly number[];
  /** "" while the remote has no such run. */
  #tip = "";
  readonly #sent = new Set<string>();
  readonly #unsent = new Set<string>();
  /** By commit: the name of the attempt whose work it is. */
  readonly #attempts = new Map<string, string>();
  #pushing: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly place: Place,
    private readonly sharing: Sharing,
  ) {
    this.#ref = RUN_REFS + sharing.runId;
    this.#git = borrowing(place.store, place.checkout);
    this.#waitsMs = sharing.epoch ? OWNER_WAITS_MS : [];
  }

  /** Brings all of the run's commits into the store. An owner then fences out those before it. */
  static async open(store: Store, checkout: Checkout, sharing: Sharing): Promise<RunRef> {
    const remote = await Remote.open(checkout, sharing.remote);
    const ref = new RunRef({ store, checkout, remote }, sharing);
    const epoch = await withRetries(ref.#waitsMs, () => ref.#fetch());
    if (!ref.#tip && sharing.epoch !== 0) {
      throw new WorkspaceError(
        "remote_missing",
        `The remote "${remote.name}" of ${checkout.root} does not have run ${sharing.runId}. If "espalier prune" has deleted it, its change was applied or merged. Otherwise use a clone of the repository that it was sent from.`,
      );
    }
    await store.whileInUse(() => ref.#import());
    if (sharing.epoch && sharing.epoch !== epoch) await ref.#add(async () => ({ commits: [] }));
    return ref;
  }

  /** Resolves when the remote has the commits. Those that are sent at about the same time share a push. */
  send(commits: readonly string[], { attempt }: { attempt?: string } = {}): Promise<void> {
    if (attempt) for (const commit of commits) this.#attempts.set(commit, attempt);
    for (const commit of commits) if (!this.#sent.has(commit)) this.#unsent.add(commit);
    return this.#add(async () => {
      const wanted = new Set([...commits, ...this.#unsent]);
      this.#unsent.clear();
      const missing = [...wanted].filter((commit) => !this.#sent.has(commit));
      return missing.length > 0 ? { commits: missing } : undefined;
    });
  }

  /** Moves the run's branch, unless it has a commit that the run's ref does not keep. */
  async publish(commit: string): Promise<string> {
    const branch = `espalier/${this.sharing.runId}`;
    const ref = `refs/heads/${branch}`;
    await this.#add(async () => {
      const from = await this.place.remote.tipOf(ref);
      if (from === commit) return undefined;
      const kept = !from || this.#sent.has(from) || (await isAncestor(this.#git, from, this.#tip));
      if (kept) return { commits: [commit], branch: { ref, from, to: commit } };
      throw new WorkspaceError(
        "branch_in_use",
        `The branch ${branch} on "${this.place.remote.name}" was not updated: it has commits that this run did not put there. Rename it there.`,
      );
    });
    return branch;
  }

  /** Gives the epoch of the latest link. Refuses an owner whose own is lower. */
  async #fetch(): Promise<number> {
    const { remote, store } = this.place;
    const tip = await remote.tipOf(this.#ref);
    if (tip && (await this.#git.run(["rev-list", "--first-parent", "--quiet", tip], { accept: [128] })).code !== 0) {
      await store.whileInUse(() => withDownload(this.place, [this.#ref], (download) => this.#copy(download, tip)));
    }
    const epoch = tip ? Number(/^Epoch: (\d+)$/m.exec(await this.#git.text(["cat-file", "commit", tip]))?.[1]) : 0;
    const { runId, epoch: own = epoch } = this.sharing;
    if (own >= epoch) {
      this.#tip = tip;
      return epoch;
    }
    throw new WorkspaceError(
      "fenced_out",
      own === 0
        ? `The remote "${remote.name}" already has a run named ${runId}. Choose another id.`
        : `Another process has taken over run ${runId}.`,
    );
  }

  /** Copies the links up to `tip` into the store. The oldest go first, so that each commit finds its parents there. */
  async #copy({ source, copy }: Download, tip: string): Promise<void> {
    const { store } = this.place;
    const git = borrowing(store, source);
    const lines = await git.lines(["rev-list", "--first-parent", "--parents", "--reverse", tip]);
    const links = lines.map((line) => line.split(" "));
    const commits = new Set(links.flatMap((link) => link.slice(2)));
    const absent = new Set(await missingObjects(store.git, [...commits]));
    for (const commit of commits) {
      if (absent.has(commit)) await copy(commit);
      await store.keep(refsOf(this.sharing.runId), commit);
      this.#sent.add(commit);
    }
    const ids = links.map(([id = ""]) => id);
    await importObjects(store, source, [...ids, await git.text(["rev-parse", `${tip}^{tree}`])]);
  }

  async #import(): Promise<void> {
    const { store } = this.place;
    if (this.#tip && this.#sent.size === 0)
      await withDownload(this.place, [], (download) => this.#copy(download, this.#tip));
    const messages =
      this.#tip && (await this.#git.text(["rev-list", "--first-parent", "--reverse", "--format=%B", this.#tip]));
    for (const [, name = "", commit = ""] of messages.matchAll(/^Attempt: (\S+) (\S+)$/gm))
      if (this.#sent.has(commit)) await store.keepAttempt({ runId: this.sharing.runId, name }, commit);
  }

  /** One at a time. `plan` is asked again before each try, and gives undefined when there is nothing left to do. */
  #add(plan: () => Promise<Link | undefined>): Promise<void> {
    const attempt = async (): Promise<void> => {
      for (let races = 0; ; races++) {
        const link = await plan();
        const refusal = link && (await this.#push(link));
        if (!refusal) return;
        // The remote may have taken a push whose answer was lost, or one from an earlier owner.
        const before = this.#tip;
        await this.#fetch();
        if (races >= (this.#tip === before ? 1 : MAX_RACES)) throw this.place.remote.failure("remote_refused", refusal);
      }
    };
    const added = this.#pushing.then(() => withRetries(this.#waitsMs, attempt));
    this.#pushing = added.catch(() => {});
    return added;
  }

  /** Gives what the remote said if it refused. */
  async #push({ commits, branch }: Link): Promise<string | undefined> {
    const { remote, store } = this.place;
    const tip = await this.#link([this.#tip || (await this.#link([])), ...commits]);
    const lease = branch ? ["--atomic", `--force-with-lease=${branch.ref}:${branch.from}`] : [];
    const refs = [`${tip}:${this.#ref}`, ...(branch ? [`${branch.to}:${branch.ref}`] : [])];
    const refusal = await remote.pushFrom(store, { refs, flags: lease });
    if (refusal) return refusal;
    this.#tip = tip;
    for (const commit of commits) this.#sent.add(commit);
    return undefined;
  }

  async #link(parents: readonly string[]): Promise<string> {
    const { runId, epoch } = this.sharing;
    if (epoch === undefined) throw new WorkspaceError("invalid_argument", "Only a run's owner can send commits.");
    const tree = await this.#git.text(["mktree"]);
    const named = parents.filter((id) => this.#attempts.has(id));
    const attempts = named.map((id) => `Attempt: ${this.#attempts.get(id)} ${id}\n`).join("");
    const input = Buffer.from(`Work of run ${runId}\n\nEpoch: ${epoch}\n${attempts}`);
    return this.#git.text(["commit-tree", tree, ...parents.flatMap((id) => ["-p", id])], { input });
  }
}
