import { openWorkspace, type Snapshot, type Workspace, type WorkspaceOptions } from "@espalier/workspace";
import type { RunEvent } from "../journal/events.js";

/** A commit, or null for the run's snapshot, which may not have been taken yet. */
export type Head = string | null;

/** A run's view of its repository. Until something asks, it makes no git call. */
export class RunFiles {
  private opened: Promise<Workspace> | undefined;
  private taking: Promise<string> | undefined;
  /** The snapshot's commit, once it is on record. */
  start: string | undefined;

  constructor(
    private readonly options: WorkspaceOptions,
    private readonly run: { runId: string; snapshot?: Snapshot; record(event: RunEvent): Promise<void> },
  ) {
    this.start = run.snapshot?.commit;
  }

  workspace(): Promise<Workspace> {
    this.opened ??= openWorkspace(this.options);
    return this.opened;
  }

  async commit(head: Head): Promise<string> {
    const known = head ?? this.start;
    if (known) return known;
    this.taking ??= this.takeSnapshot();
    return this.taking;
  }

  async close(): Promise<void> {
    await (await this.opened?.catch(() => undefined))?.close();
  }

  private async takeSnapshot(): Promise<string> {
    const snapshot = await (await this.workspace()).snapshot({ runId: this.run.runId });
    await this.run.record({ type: "workspace.created", snapshot });
    this.start = snapshot.commit;
    return snapshot.commit;
  }
}
