import { randomUUID } from "node:crypto";
import type { Checkout } from "../checkout/checkout.js";
import { messageOf, WorkspaceError } from "../errors.js";
import { toCaller } from "../paths.js";
import { overlaysWork } from "../sandbox/overlays.js";
import { hasMounts } from "../sandbox/view.js";
import type { Store } from "../store/store.js";
import type { LeaseOptions, RunEnvironment, WorkspaceOptions } from "../types.js";
import type { Order } from "../worktree/prepare.js";
import { type FixedEnvironment, fixEnvironment, ignoredFilesOf, releaseEnvironment } from "./fixed.js";

type Options = Pick<WorkspaceOptions, "ignored" | "sandbox" | "runId" | "seal">;

/** The environment of one workspace. It is fixed when it is first needed, and again after each new run's snapshot. */
export class Environments {
  readonly #store: Store;
  readonly #checkout: Checkout;
  readonly #options: Options;
  /** The pins of a workspace that was opened for no run in particular. */
  readonly #names: string[] = [];
  #snapshot: { commit: string; sinceMs: number } | undefined;
  #current: Promise<FixedEnvironment> | undefined;

  constructor(store: Store, checkout: Checkout, options: Options) {
    this.#store = store;
    this.#checkout = checkout;
    this.#options = options;
  }

  /** `snapshot` is given if it holds the checkout as it stood at `sinceMs`. */
  startRun(snapshot?: { commit: string; sinceMs: number }): void {
    this.#snapshot = snapshot;
    this.#current = undefined;
  }

  async orderFor({ confined = false }: LeaseOptions): Promise<Pick<Order, "environment" | "layout" | "seal">> {
    const environment = await this.#fixed();
    const { seal } = this.#options;
    if (!confined || !this.#hasMounts) return { environment, seal, layout: "relocated" };
    return { environment, seal, layout: environment.overlays ? "overlaid" : "copied" };
  }

  async describe(): Promise<RunEnvironment> {
    const { id, folder, withheld } = await this.#fixed();
    const shown = withheld.map(({ path, reason }) => ({ path: toCaller(this.#checkout.prefix, path), reason }));
    return { id, folder: ignoredFilesOf(folder), withheld: shown };
  }

  async close({ ended }: { ended: boolean }): Promise<void> {
    await this.#current?.catch(() => {});
    const { runId } = this.#options;
    for (const name of ended && runId !== undefined ? [runId] : this.#names) releaseEnvironment(this.#store, name);
  }

  get #hasMounts(): boolean {
    return hasMounts(this.#options.sandbox);
  }

  #fixed(): Promise<FixedEnvironment> {
    this.#current ??= this.#fix().catch((cause: unknown) => {
      this.#current = undefined;
      const message = `Could not copy the checkout's ignored files to ${this.#store.folder}: ${messageOf(cause)}`;
      throw new WorkspaceError("lease_failed", message, { cause });
    });
    return this.#current;
  }

  async #fix(): Promise<FixedEnvironment> {
    const { runId, ignored, seal } = this.#options;
    const name = runId ?? randomUUID();
    if (runId === undefined) this.#names.push(name);
    const taken = this.#snapshot;
    const [overlays, snapshot] = await Promise.all([
      this.#hasMounts && overlaysWork(this.#store.folder),
      taken && this.#store.listing(taken.commit).then((listing) => ({ listing, sinceMs: taken.sinceMs })),
    ]);
    return fixEnvironment(this.#store, this.#checkout, {
      name,
      installedOnly: ignored === "installed" || seal !== undefined,
      hidden: seal?.hidden,
      overlays,
      snapshot,
    });
  }
}
