// Reads as little of the journal as the inbox needs, and reads a run again only when it has changed.

import { type Journal, Projection, type RunSummary, type StoredEvent } from "@espalier/trellis-runtime";
import { messageOf } from "@espalier/trellis-runtime/internal";
import { type Details, damagedEntry, detailsOf, detailsOfEnd, type Entry, entryOf, reportFrom } from "./entries.js";

interface Known {
  entry: Entry;
  /** Of the latest event. */
  seq: number;
  /** Absent until its row is shown, unless they came with the entry. */
  details?: Details;
  /** Kept while the run works, so that only new events are read. */
  projection?: Projection;
}

const stateOf = ({ status, queued, worker }: RunSummary): string => [status, queued, worker].join();

/** Its calls must take turns. */
export class InboxReader {
  private readonly known = new Map<string, Known>();

  constructor(private readonly journal: Journal) {}

  /** Of every run, newest first. */
  async entries(): Promise<Entry[]> {
    // They are read first, so an event that comes meanwhile shows as a change next time.
    const seqs = await this.journal.lastSeqs?.();
    const summaries = await this.journal.list();
    const changed: RunSummary[] = [];
    for (const summary of summaries) if (await this.hasChanged(summary, seqs)) changed.push(summary);
    const outlines = changed.length > 0 ? await this.journal.outlines?.(changed.map(({ runId }) => runId)) : undefined;
    for (const summary of changed) {
      const { runId } = summary;
      try {
        this.known.set(
          runId,
          fromOutline(summary, outlines?.get(runId), seqs?.get(runId)) ?? (await this.read(summary)),
        );
      } catch (error) {
        // One damaged run must not hide the others. It is tried again next time.
        this.known.set(runId, { entry: damagedEntry(summary), seq: 0, details: { why: messageOf(error) } });
      }
    }
    return summaries.flatMap(({ runId }) => this.known.get(runId)?.entry ?? []);
  }

  async details({ summary }: Entry): Promise<Details> {
    const known = this.known.get(summary.runId);
    if (known?.details) return known.details;
    try {
      const details = detailsOf(reportFrom(new Projection(await this.journal.read(summary.runId)), summary));
      if (known) known.details = details;
      return details;
    } catch (error) {
      return { why: messageOf(error) };
    }
  }

  private async hasChanged(summary: RunSummary, seqs: Map<string, number> | undefined): Promise<boolean> {
    const known = this.known.get(summary.runId);
    if (!known?.seq || stateOf(known.entry.summary) !== stateOf(summary)) return true;
    if (seqs) return seqs.get(summary.runId) !== known.seq;
    return (await this.journal.read(summary.runId, { after: known.seq })).length > 0;
  }

  private async read(summary: RunSummary): Promise<Known> {
    const earlier = this.known.get(summary.runId);
    const [projection, after] = earlier?.projection ? [earlier.projection, earlier.seq] : [new Projection(), 0];
    const events = await this.journal.read(summary.runId, { after });
    for (const event of events) projection.apply(event);
    const report = reportFrom(projection, summary);
    return {
      entry: entryOf(summary, report, []),
      seq: after + events.length,
      details: detailsOf(report),
      projection: summary.status === "running" && !summary.queued ? projection : undefined,
    };
  }
}

/** Undefined for a run that works or was killed, since only all its events tell how it stands. */
function fromOutline(summary: RunSummary, outline: StoredEvent[] = [], seq = 0): Known | undefined {
  if (outline.length < (summary.queued ? 1 : 2)) return undefined;
  const report = reportFrom(new Projection(outline), summary);
  return { entry: entryOf(summary, report, outline.slice(1)), seq, details: detailsOfEnd(report, summary) };
}
