import { setTimeout as sleep } from "node:timers/promises";
import { doubtReader } from "@espalier/evals/internal";
import { type Journal, readRun } from "@espalier/trellis-runtime";
import { Hono } from "hono";
import { type SSEStreamingApi, streamSSE } from "hono/streaming";
import { z } from "zod";
import type { UiOptions } from "../options.js";
import { readPatch } from "../patch.js";
import { familyReader } from "../relatives.js";
import { checked } from "../requests.js";
import type { Standing, TrialStanding } from "../wire.js";

const pollMs = 150;
const eventsPerMessage = 2000;

const streamQuery = z.object({ after: z.coerce.number().int().min(0).default(0) });

/** Sends each event after `after` once and in order, for as long as the stream is open. */
async function follow(
  stream: SSEStreamingApi,
  { journal, runId, after, closing }: { journal: Journal; runId: string; after: number; closing: AbortSignal },
): Promise<void> {
  let [last, told] = [after, ""];
  while (!stream.aborted && !closing.aborted) {
    const summary = await journal.get(runId);
    if (!summary) return;
    const events = await journal.read(runId, { after: last });
    for (let start = 0; start < events.length; start += eventsPerMessage) {
      await stream.writeSSE({ event: "events", data: JSON.stringify(events.slice(start, start + eventsPerMessage)) });
    }
    last = events.at(-1)?.seq ?? last;
    // New events may have overtaken the summary. Only one which says that nobody is writing would mislead the page.
    const { status, queued, worker } = summary;
    if (events.length > 0 && (status === "interrupted" || queued)) continue;
    const waiting = (await journal.undelivered()).filter((parcel) => parcel.runId === runId);
    const standing: Standing = { status, queued, worker, undelivered: waiting.map(({ record }) => record.id) };
    const data = JSON.stringify(standing);
    if (data !== told || events.length > 0) await stream.writeSSE({ event: "standing", data });
    told = data;
    await sleep(status === "running" ? pollMs : pollMs * 3);
  }
}

export function readingRoutes({ journal, stateDir }: UiOptions, closing: AbortSignal): Hono {
  const familyOf = familyReader(journal);
  return new Hono()
    .get("/:run/events", async (context) => {
      const runId = context.req.param("run");
      const { after } = checked(streamQuery, context.req.query());
      // A browser cannot read the status of a refused stream, so the stream itself says it.
      const exists = (await journal.get(runId)) !== undefined;
      return streamSSE(context, (stream) =>
        exists ? follow(stream, { journal, runId, after, closing }) : stream.writeSSE({ event: "missing", data: "{}" }),
      );
    })
    .get("/:run/trial", async (context) => {
      const run = await journal.get(context.req.param("run"));
      return context.json({ doubt: run && (await doubtReader(journal)(run)) } satisfies TrialStanding);
    })
    .get("/:run/family", async (context) => context.json(await familyOf(context.req.param("run"))))
    .get("/:run/diff", async (context) => {
      const report = await readRun(journal, context.req.param("run"));
      return context.json(await readPatch(report, context.req.query(), stateDir));
    });
}
