import { readRun } from "@espalier/trellis-runtime";
import { Hono } from "hono";
import { z } from "zod";
import type { UiOptions } from "../options.js";
import { bodyOf } from "../requests.js";

export interface DeliveryActions {
  /** Resolves to a report for people. */
  apply(runId: string, request: { force: boolean }): Promise<string>;
}

export const applyRequest = z.strictObject({ force: z.boolean().default(false) });

export function deliveryRoutes({ journal, actions }: UiOptions): Hono {
  return new Hono().post("/:run/apply", async (context) => {
    const { runId } = (await readRun(journal, context.req.param("run"))).run;
    return context.json({ report: await actions.apply(runId, await bodyOf(context, applyRequest)) });
  });
}
