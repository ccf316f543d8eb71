// A run's refs are read once, with its snapshot, so that a fetch or a commit in the checkout meanwhile changes no verdict.

import { missingObjects, refsOf, type Store } from "../store/store.js";
import { usersObjects } from "../store/transfer.js";
import type { Snapshot } from "../types.js";
import type { Checkout } from "./checkout.js";
import { type Refs, readRefs, readRefsUpTo } from "./refs.js";

/** Keeps the checkout's refs in a blob, and gives its id. No commit leads to it, so it never leaves the store. */
export async function recordRefs(
  store: Store,
  { checkout, head, runId }: { checkout: Checkout; head: string | null; runId: string },
): Promise<string> {
  const input = Buffer.from(JSON.stringify(await readRefs(checkout.git, head)));
  const id = await store.git.text(["hash-object", "-w", "--stdin"], { input });
  await store.keep(`${refsOf(runId)}/user-refs`, id);
  return id;
}

/** Chooses the refs for each lease. Only a commit that rests on a snapshot with refs sees anything outside its own past. */
export class RunRefs {
  readonly #store: Store;
  readonly #checkout: Checkout;
  /** The blob with the refs of each snapshot's commit, or undefined where it has none. */
  readonly #starts = new Map<string, string | undefined>();
  readonly #loaded = new Map<string, Refs>();

  constructor(store: Store, checkout: Checkout) {
    this.#store = store;
    this.#checkout = checkout;
  }

  /** Of several snapshots with one commit, one without refs counts, and otherwise the first. */
  note({ commit, refs }: Snapshot): void {
    if (!refs || !this.#starts.has(commit)) this.#starts.set(commit, refs);
  }

  async of(commit: string): Promise<Refs> {
    const line = await this.#store.git.lines(["rev-list", "--first-parent", commit]);
    const start = line.find((id) => this.#starts.has(id)) ?? commit;
    const blob = this.#starts.get(start);
    const refs = this.#loaded.get(blob ?? start) ?? (await this.#load(blob, line.slice(line.indexOf(start))));
    this.#loaded.set(blob ?? start, refs);
    return refs;
  }

  /** A worker's store lacks the blob, and its checkout may lack the newest commits of `past`. */
  async #load(blob: string | undefined, past: readonly string[]): Promise<Refs> {
    const text = blob && (await this.#store.git.text(["cat-file", "blob", blob], { accept: [128] }));
    if (text) return JSON.parse(text);
    const absent = new Set(await missingObjects(usersObjects(this.#store, this.#checkout), past));
    const head = past.find((id) => !absent.has(id));
    return head ? readRefsUpTo(this.#checkout.git, head) : { head: null, tips: {}, aliases: {}, config: {} };
  }
}
