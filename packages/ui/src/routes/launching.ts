import { Hono } from "hono";
import { admitLaunch, type LaunchRequest, launchRequest } from "../launcher.js";
import type { UiOptions } from "../options.js";
import { bodyOf } from "../requests.js";

export interface LaunchActions {
  /** Resolves to the new run's id. */
  launch(request: LaunchRequest): Promise<string>;
}

export function launchRoutes({ workflow, actions }: UiOptions): Hono {
  return new Hono().post("/", async (context) => {
    const request = admitLaunch(workflow, await bodyOf(context, launchRequest));
    return context.json({ runId: await actions.launch(request) });
  });
}
