import { setImmediate } from "node:timers/promises";
import { completeList } from "@espalier/evals/internal";
import type { Journal } from "@espalier/trellis-runtime";
import { experimentOf } from "@espalier/trellis-runtime/projection";
import { Hono } from "hono";
import { z } from "zod";
import { type Entry, matches, subjectOf, withoutReplaced } from "../inbox/entries.js";
import { InboxReader } from "../inbox/reader.js";
import { titlesOf } from "../inbox/titles.js";
import { groups, type InboxRow, type RunList } from "../inbox/wire.js";
import type { UiOptions } from "../options.js";
import { checked } from "../requests.js";

const limit = z.coerce.number().int().min(0).default(25);
/** Each group has a limit of its own. */
const listQuery = z.object({
  q: z.string().default(""),
  ...{ needs: limit, ready: limit, running: limit, queued: limit, failed: limit, done: limit },
});

/** An experiment has the spend of its trials too, and a trial stands as it was scored. */
async function asScored(journal: Journal, shown: readonly Entry[], all: readonly Entry[]) {
  const listed = await completeList(journal, {
    shown: shown.map(({ summary }) => summary).filter(experimentOf),
    all: all.map(({ summary }) => summary),
  });
  return new Map(
    listed.map(({ runId, spend, doubt }): [string, Partial<InboxRow>] => [
      runId,
      { ...(spend && { spend }), ...(doubt && { words: doubt.words, tone: doubt.failed ? "bad" : "doubtful" }) },
    ]),
  );
}

async function listRuns(journal: Journal, reader: InboxReader, query: z.output<typeof listQuery>): Promise<RunList> {
  const all = withoutReplaced(await reader.entries());
  // Hundreds of trials would bury the other runs. Their report leads to them, and so does a search.
  const found = all.filter((entry) =>
    query.q.trim() ? matches(entry, query.q) : !entry.isPart || entry.group !== "done",
  );
  const grouped = groups.map((group) => {
    const members = found.filter((entry) => entry.group === group);
    // The queue takes the oldest first.
    return [group, group === "queued" ? members.toReversed() : members] as const;
  });
  const shown = grouped.flatMap(([group, members]) => members.slice(0, query[group]));
  const titles = titlesOf(shown.map(({ summary }) => subjectOf(summary)));
  const scored = await asScored(journal, shown, all);
  const runs: InboxRow[] = [];
  for (const [index, entry] of shown.entries()) {
    const { summary, group, tone, words } = entry;
    const { runId, workflow, startedAt } = summary;
    const row = { runId, group, tone, words, workflow, startedAt, title: titles[index] ?? "" };
    runs.push({
      ...row,
      isExperiment: experimentOf(summary) === runId,
      ...(await reader.details(entry)),
      ...scored.get(runId),
    });
  }
  const counts = Object.fromEntries(grouped.map(([group, members]) => [group, members.length])) as RunList["counts"];
  return { runs, total: found.length, counts };
}

export function listingRoutes({ journal }: UiOptions): Hono {
  const reader = new InboxReader(journal);
  // A person takes a moment to open the address, and the first reading is the slow one.
  let last: Promise<unknown> = setImmediate()
    .then(() => listRuns(journal, reader, listQuery.parse({ done: 0, failed: 10 })))
    .catch(() => {});
  return new Hono().get("/", async (context) => {
    const query = checked(listQuery, context.req.query());
    const listing = last.then(() => listRuns(journal, reader, query));
    last = listing.catch(() => {});
    return context.json(await listing);
  });
}
