import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Change, openWorkspace, type Snapshot, type Workspace, type WorkspaceOptions } from "@espalier/workspace";
import type { RunEnded, RunEvent } from "../journal/events.js";

/** A commit, or null for the run's snapshot, which may not have been taken yet. */
export type Head = string | null;

function declaresSubmodules(folder: string): boolean {
  const isTop = existsSync(join(folder, ".git")) || dirname(folder) === folder;
  return isTop ? existsSync(join(folder, ".gitmodules")) : declaresSubmodules(dirname(folder));
}

/** A run's view of its repository. Until something asks, it makes no git call. */
export class RunFiles {
  private opened: Promise<Workspace> | undefined;
  private taking: Promise<string> | undefined;
  /** Set once it is on record. */
  private snapshot: Snapshot | undefined;

  constructor(
    /** Throws if the run's repository cannot be found. */
    private readonly options: () => WorkspaceOptions,
    private readonly run: {
      runId: string;
      snapshot?: Snapshot;
      revision?: string;
      open?: typeof openWorkspace;
      record(event: RunEvent): Promise<void>;
    },
  ) {
    this.snapshot = run.snapshot;
  }

  /** The snapshot's commit, once it is on record. */
  get start(): string | undefined {
    return this.snapshot?.commit;
  }

  workspace(): Promise<Workspace> {
    this.opened ??= (async () => (this.run.open ?? openWorkspace)({ ...this.options(), snapshot: this.snapshot }))();
    return this.opened;
  }

  async commit(head: Head): Promise<string> {
    const known = head ?? this.start;
    if (known) return known;
    this.taking ??= this.takeSnapshot();
    return this.taking;
  }

  /** The submodules and nested repositories. It takes the snapshot only in a checkout that declares a submodule. */
  async repositories(): Promise<string[]> {
    try {
      if (!this.snapshot && declaresSubmodules(this.options().cwd)) await this.commit(null);
    } catch {
      // The task meets the same failure when it asks for its worktree.
    }
    return this.snapshot?.repositories ?? [];
  }

  /** The files of the user's checkout that differ from the snapshot, if there are any and that can be told. */
  async checkoutChanges(): Promise<string[] | undefined> {
    if (!this.start || this.run.revision) return undefined;
    try {
      if (this.options().shared) return undefined;
      const workspace = await this.workspace();
      const { commit } = await workspace.snapshot({ runId: this.run.runId });
      const files = commit === this.start ? [] : await workspace.measure({ from: this.start, to: commit });
      return files.length > 0 ? files.map((file) => file.path) : undefined;
    } catch {
      return undefined;
    }
  }

  /** Writes the run's branch, and gives its name. */
  async publish(commit: string): Promise<string> {
    return (await this.workspace()).publish({ runId: this.run.runId, commit, snapshot: this.snapshot });
  }

  /** What the result holds, and which of the saved changes it does not. Nothing, if that cannot be told. */
  async account(
    head: Head,
    saved: readonly (Change & { task: string })[],
  ): Promise<Pick<RunEnded, "files" | "unmerged" | "uncommitted">> {
    const { snapshot } = this;
    if (!snapshot || (head === null && saved.length === 0)) return {};
    const start = snapshot.commit;
    try {
      const workspace = await this.workspace();
      const outside = new Set(
        await workspace.notIn(
          head ?? start,
          saved.map(({ commit }) => commit),
        ),
      );
      const unmerged = saved
        .filter(({ commit }) => outside.has(commit))
        .map(({ task, commit, files }) => ({ task, commit, files: files.map(({ path }) => path) }));
      const uncommitted =
        head && start !== snapshot.userHead ? await workspace.uncommitted({ snapshot, commit: head }) : undefined;
      return { files: await workspace.measure({ from: start, to: head ?? start }), unmerged, uncommitted };
    } catch {
      return {};
    }
  }

  /** `ended` says that the run is over, so that a resume of it may have another environment. */
  async close({ ended = false } = {}): Promise<void> {
    await (await this.opened?.catch(() => undefined))?.close({ ended });
  }

  private async takeSnapshot(): Promise<string> {
    const { runId, revision } = this.run;
    const snapshot = await (await this.workspace()).snapshot({ runId, revision });
    await this.run.record({ type: "workspace.created", snapshot });
    this.snapshot = snapshot;
    return snapshot.commit;
  }
}
