// Remembers how each thread stood when it was last dealt with, so that it is read again only when it or a run changes.

import { messageOf } from "@espalier/trellis-runtime/internal";
import { logLine } from "../display/terminal.js";
import type { Session } from "../queue/session.js";

interface Seen {
  version: string;
  runs: string[];
  statuses: string;
}

/** The runs of a thread, or undefined if it must be looked at again in any case. */
type Visit = () => Promise<string[] | undefined>;

export class Visits {
  private readonly seen = new Map<number, Seen>();
  private readonly problems = new Map<number, string>();
  private readonly ends = new Map<string, number>();

  constructor(private readonly session: Session) {}

  /** Whether every thread was dealt with. */
  get isWhole(): boolean {
    return this.problems.size === 0;
  }

  keepOnly(open: ReadonlySet<number>): void {
    for (const known of [this.seen, this.problems])
      for (const number of known.keys()) if (!open.has(number)) known.delete(number);
  }

  /** Has the thread of this run read again, even if the run has ended as it did before. */
  noteEnd(runId: string): void {
    this.ends.set(runId, (this.ends.get(runId) ?? 0) + 1);
  }

  private async statusesOf(runs: readonly string[]): Promise<string> {
    const summaries = await Promise.all(runs.map((runId) => this.session.store.journal.get(runId)));
    return summaries.map((summary) => `${summary?.status} ${this.ends.get(summary?.runId ?? "")}`).join();
  }

  /** One thread that cannot be dealt with stops no other. */
  async visit(number: number, version: string, visit: Visit): Promise<void> {
    const seen = this.seen.get(number);
    if (this.session.signal.aborted) return;
    if (seen?.version === version && seen.statuses === (await this.statusesOf(seen.runs))) return;
    try {
      this.seen.delete(number);
      const before = await this.statusesOf(seen?.runs ?? []);
      const runs = await visit();
      // A run that has ended during the visit is dealt with by the next.
      const isSteady = runs?.join() === seen?.runs.join();
      if (runs) this.seen.set(number, { version, runs, statuses: isSteady ? before : "" });
      this.problems.delete(number);
    } catch (error) {
      if (this.session.signal.aborted) return;
      if (this.problems.get(number) !== messageOf(error))
        logLine(`#${number} will be tried again: ${messageOf(error)}`);
      this.problems.set(number, messageOf(error));
    }
  }
}
