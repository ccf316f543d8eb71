import { readRun } from "@espalier/trellis-runtime";
import { type Context, Hono } from "hono";
import { z } from "zod";
import { Refusal, type UiOptions } from "../options.js";
import { bodyOf, words } from "../requests.js";

const applyRequest = z.strictObject({ force: z.boolean().default(false) });
const pullRequest = z.strictObject({ draft: z.boolean().default(false), allowCiChanges: z.boolean().default(false) });

/** What a person may approve. A check is a command, and so never comes from the page. */
const allowances = { allowFailing: z.boolean().default(false), allowTestChanges: z.boolean().default(false) };
const recheckRequest = z.strictObject({
  ...allowances,
  onto: words(1000).meta({ title: "The branch" }).optional(),
  review: z.boolean().default(true),
  require: z.literal("demonstrated").optional(),
});
const reviseRequest = z.strictObject({ ...allowances, feedback: words(200_000).meta({ title: "The feedback" }) });

/** The page offers only those that are given. `recheck` and `revise` resolve to the new run's id once it is under way. */
export interface DeliveryActions {
  /** Resolves to a report for people, as `openPullRequest` and `discard` do. */
  apply(runId: string, request: z.output<typeof applyRequest>): Promise<string>;
  openPullRequest?(runId: string, request: z.output<typeof pullRequest>): Promise<string>;
  discard?(runId: string): Promise<string>;
  recheck?(runId: string, request: z.output<typeof recheckRequest>): Promise<string>;
  revise?(runId: string, request: z.output<typeof reviseRequest>): Promise<string>;
}

function offered(result: string | undefined): string {
  if (result === undefined) throw new Refusal("This server does not offer that. Use the espalier command.", 404);
  return result;
}

export function deliveryRoutes({ journal, actions }: UiOptions): Hono {
  const runOf = async ({ req }: Context): Promise<string> => (await readRun(journal, req.param("run") ?? "")).run.runId;
  return new Hono()
    .post("/:run/apply", async (context) => {
      const report = await actions.apply(await runOf(context), await bodyOf(context, applyRequest));
      return context.json({ report });
    })
    .post("/:run/pull-request", async (context) => {
      const report = await actions.openPullRequest?.(await runOf(context), await bodyOf(context, pullRequest));
      return context.json({ report: offered(report) });
    })
    .post("/:run/discard", async (context) => {
      const report = await actions.discard?.(await runOf(context));
      return context.json({ report: offered(report) });
    })
    .post("/:run/recheck", async (context) => {
      const runId = await actions.recheck?.(await runOf(context), await bodyOf(context, recheckRequest));
      return context.json({ runId: offered(runId) });
    })
    .post("/:run/revise", async (context) => {
      const runId = await actions.revise?.(await runOf(context), await bodyOf(context, reviseRequest));
      return context.json({ runId: offered(runId) });
    });
}
