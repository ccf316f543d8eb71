import { completeList, experimentOfTrial } from "@espalier/evals/internal";
import type { Journal, RunSummary } from "@espalier/trellis-runtime";
import { Hono } from "hono";
import { z } from "zod";
import type { UiOptions } from "../options.js";
import { checked } from "../requests.js";
import { hasEveryWord } from "../search.js";
import type { RunList } from "../wire.js";

const listQuery = z.object({ q: z.string().default(""), limit: z.coerce.number().int().min(1).default(50) });

function titleOf({ input, workflow }: RunSummary): string {
  const { prompt } = Object(input) as { prompt?: unknown };
  return typeof prompt === "string" && prompt.trim() ? prompt.trim().slice(0, 200) : workflow;
}

async function listRuns(journal: Journal, { q, limit }: z.output<typeof listQuery>): Promise<RunList> {
  const all = await journal.list();
  // Hundreds of trials would bury the other runs. Their report leads to them, and so does a search.
  const listed = all.filter((run) => q.trim() || run.status === "running" || !experimentOfTrial(run));
  const found = listed.filter((run) =>
    hasEveryWord([run.runId, run.workflow, run.status, JSON.stringify(run.input)], q),
  );
  const shown = await completeList(journal, { shown: found.slice(0, limit), all });
  const runs = shown.map((run) => ({ ...run, input: undefined, title: titleOf(run) }));
  return { runs, total: found.length };
}

export function listingRoutes({ journal }: UiOptions): Hono {
  return new Hono().get("/", async (context) =>
    context.json(await listRuns(journal, checked(listQuery, context.req.query()))),
  );
}
