// What came of the runs that a queue has worked on.

import { spendOf } from "@espalier/trellis-runtime";
import { addSpend, messageOf, noSpend, workspaceOptionsOf } from "@espalier/trellis-runtime/internal";
import { requestOf, resultRange } from "@espalier/trellis-runtime/projection";
import { findConflicts, openWorkspace, type Range, type WorkspaceOptions } from "@espalier/workspace";
import { colorsFor } from "../display/format.js";
import { type QueueSummary, quotaWords, renderSummary, type SummaryRow, subjectOf } from "../display/queue.js";
import { print, printJson, printWarning } from "../display/terminal.js";
import { originOf } from "../pull/origin.js";
import type { Session } from "./session.js";
import { itemOf, standingOf } from "./standing.js";

type Result = Range & { runId: string; of?: string; place: WorkspaceOptions };

/** A revision holds the change that it revises, so only the latest of them is compared. */
async function conflictsAmong(all: readonly Result[]): Promise<QueueSummary["conflicts"]> {
  const revised = new Set(all.map(({ of }) => of));
  const results = all.filter(({ runId }) => !revised.has(runId));
  const conflicts: QueueSummary["conflicts"] = [];
  for (const origin of new Set(results.map(({ place }) => place.origin))) {
    const group = results.filter(({ place }) => place.origin === origin);
    if (!group[0] || group.length < 2) continue;
    // Opening the workspace of a detached run fetches its commits.
    for (const { place } of group) if (place.shared) await (await openWorkspace(place)).close();
    for (const { change, other, files } of await findConflicts(group[0].place, group))
      conflicts.push({ runs: [other.runId, change.runId], files });
  }
  return conflicts;
}

async function summarize({ store }: Session, runIds: Iterable<string>): Promise<QueueSummary> {
  const [rows, results]: [(SummaryRow & { at: number })[], Result[]] = [[], []];
  const ids = new Set(runIds);
  let spend = noSpend;
  for (const runId of ids) {
    const item = itemOf(await store.journal.read(runId));
    const { run } = item;
    spend = addSpend(spend, spendOf(item.tasks));
    // The run whose change it proves stands for it.
    const { proofOf } = originOf(run).pr ?? {};
    if (proofOf) {
      ids.add(proofOf);
      continue;
    }
    const [standing, range] = [standingOf(item), resultRange(run)];
    const status = run.queue?.open ? "queued" : run.status;
    rows.push({
      runId,
      request: requestOf(run),
      subject: subjectOf(run),
      waitsFor: quotaWords(item),
      status,
      standing,
      spend: run.spend,
      pull: run.pull?.url,
      at: run.startedAt,
    });
    if (status === "succeeded" && range && !run.discarded)
      results.push({ ...range, runId, of: Object(run.input).of, place: workspaceOptionsOf(run, store) });
  }
  const conflicts = await conflictsAmong(results).catch((error: unknown) => {
    printWarning(`The results could not be compared with each other: ${messageOf(error)}`);
    return [];
  });
  return { rows: rows.sort((one, other) => one.at - other.at), spend, conflicts };
}

/** Prints the summary, and gives the exit code. */
export async function conclude(session: Session, runIds: Iterable<string>, json: boolean | undefined): Promise<number> {
  const summary = await summarize(session, runIds);
  const { rows, spend, conflicts } = summary;
  const items = rows.map(({ request, runId, status, standing, pull }) => ({
    ...{ request, runId, status },
    ...("why" in standing && { reason: standing.why }),
    ...(pull && { pullRequest: pull }),
  }));
  if (json) printJson({ items, spend, conflicts });
  else print(renderSummary(summary, colorsFor(process.stdout)));
  const kinds = new Set(rows.map(({ standing }) => standing.kind));
  if (session.interrupted.aborted) return 130;
  return kinds.has("failed") ? 1 : kinds.has("person") || kinds.has("waiting") ? 3 : 0;
}
