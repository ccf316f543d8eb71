import { existsSync, lstatSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Files } from "@espalier/proof";
import type { Conventions } from "@espalier/trellis-ir";
import { type Change, openWorkspace, type Snapshot, type Workspace, type WorkspaceOptions } from "@espalier/workspace";
import type { RunEnded, RunEvent } from "../journal/events.js";
import { conventionNames, readConventions } from "./conventions.js";

/** A commit, or null for the run's snapshot, which may not have been taken yet. */
export type Head = string | null;

/** Whether the folder, or one above it in its checkout, has one of these files. */
function checkoutHas(folder: string, names: readonly string[]): boolean {
  if (names.some((name) => existsSync(join(folder, name)))) return true;
  return !existsSync(join(folder, ".git")) && dirname(folder) !== folder && checkoutHas(dirname(folder), names);
}

/** When a file was last written or moved. For one that is gone, its nearest folder tells. */
function changedAt(path: string): number {
  const folder = dirname(path);
  const isReachable = existsSync(folder) && lstatSync(folder).isDirectory();
  return (isReachable ? lstatSync(path, { throwIfNoEntry: false })?.ctimeMs : undefined) ?? changedAt(folder);
}

export async function filesOf(workspace: Workspace, commit: string): Promise<Files> {
  return { paths: await workspace.listFiles(commit), read: (path) => workspace.readFile(commit, path) };
}

/** A run's view of its repository. Until something asks, it makes no git call. */
export class RunFiles {
  private opened: Promise<Workspace> | undefined;
  private taking: Promise<string> | undefined;
  private conventionFiles: Promise<Conventions["files"]> | undefined;
  private readonly squashed = new Set<string>();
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

  /** The submodules and nested repositories. */
  async repositories(): Promise<string[]> {
    return (await this.snapshotIfItHas([".gitmodules"]))?.repositories ?? [];
  }

  /** As the snapshot has them, so that no agent of the run can rewrite them for another. */
  async conventions(): Promise<Conventions | undefined> {
    const { commit } = (await this.snapshotIfItHas(conventionNames)) ?? {};
    if (!commit) return undefined;
    this.conventionFiles ??= this.filesOf(commit).then(readConventions);
    return { commit, files: await this.conventionFiles };
  }

  async filesOf(commit: string): Promise<Files> {
    return filesOf(await this.workspace(), commit);
  }

  /** Says that a later head has the changes of this one in a single commit, and so not in its history. */
  noteSquashed(head: string): void {
    this.squashed.add(head);
  }

  /**
   * The files of the user's checkout that differ from the snapshot, as far as that can be told. With `since`, only those
   * that were written from then on, since a snapshot can be older than the work that starts from it.
   */
  async checkoutChanges({ since }: { since?: number }): Promise<string[]> {
    if (!this.start || this.run.revision) return [];
    try {
      const { shared, cwd } = this.options();
      if (shared) return [];
      const workspace = await this.workspace();
      const { commit } = await workspace.snapshot({ runId: this.run.runId });
      const files = commit === this.start ? [] : await workspace.measure({ from: this.start, to: commit });
      const folder = realpathSync(cwd);
      return files
        .map(({ path }) => path)
        .filter((path) => since === undefined || changedAt(join(folder, path)) >= since);
    } catch {
      return [];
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
      let commits = saved.map(({ commit }) => commit);
      for (const holder of [head ?? start, ...this.squashed]) commits = await workspace.notIn(holder, commits);
      const outside = new Set(commits);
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

  /** A run that needs no worktree takes no snapshot, unless its checkout has one of these files. */
  private async snapshotIfItHas(names: readonly string[]): Promise<Snapshot | undefined> {
    try {
      if (!this.snapshot && checkoutHas(this.options().cwd, names)) await this.commit(null);
    } catch {
      // The task meets the same failure when it asks for its worktree.
    }
    return this.snapshot;
  }

  private async takeSnapshot(): Promise<string> {
    const { runId, revision } = this.run;
    const snapshot = await (await this.workspace()).snapshot({ runId, revision });
    await this.run.record({ type: "workspace.created", snapshot });
    this.snapshot = snapshot;
    return snapshot.commit;
  }
}
