import { type Context, Hono } from "hono";
import {
  admitLaunch,
  type LaunchRequest,
  launcherFor,
  launchRequest,
  type SolveRequest,
  solveRequest,
} from "../launcher.js";
import { type Actions, Refusal, type UiOptions } from "../options.js";
import { bodyOf } from "../requests.js";
import type { Setup } from "../wire.js";

/** Each resolves to the new run's id. */
export interface LaunchActions {
  /** Starts the server's workflow. */
  launch(request: LaunchRequest): Promise<string>;
  /** Starts a Solve. */
  solve?(request: SolveRequest): Promise<string>;
  /** Adds a Solve to the queue. */
  enqueue?(request: SolveRequest): Promise<string>;
}

type Described = Pick<UiOptions, "workflow" | "project">;

/** They are asked for by name, so that a method which `actions` inherits counts too. */
function offersOf({ actions, hideApply }: UiOptions): Setup["offers"] {
  const allowed: Record<keyof Actions, boolean> = {
    ...{ launch: true, solve: true, enqueue: true, resume: true, fork: true },
    ...{ apply: !hideApply, openPullRequest: true, discard: true, recheck: true, revise: true },
  };
  return (Object.keys(allowed) as Setup["offers"]).filter((name) => allowed[name] && actions[name]);
}

function setupOf({ workflow, project }: Described, options: UiOptions): Setup {
  const { name, description, view } = workflow ?? { name: "solve", view: "trellis" };
  const form = workflow && launcherFor(workflow);
  return { workflow: { name, description, view }, form, project, offers: offersOf(options) };
}

export function launchRoutes(options: UiOptions): Hono {
  const { actions } = options;
  const atStart = setupOf(options, options);

  async function present(): Promise<Described> {
    try {
      return (await options.reload?.()) ?? options;
    } catch (error) {
      throw new Refusal((error as Error).message);
    }
  }

  const start = (name: "solve" | "enqueue") => async (context: Context) => {
    const runId = await actions[name]?.(await bodyOf(context, solveRequest));
    if (runId === undefined) throw new Refusal(`This server was given no action ${name}.`, 404);
    return context.json({ runId });
  };

  return (
    new Hono()
      // Every page needs this one, so it does not wait for the config, and holds while that is broken.
      .get("/setup", (context) => context.json(atStart))
      .get("/launcher", async (context) => context.json(setupOf(await present(), options)))
      .post("/runs", async (context) => {
        const { workflow } = await present();
        if (!workflow) throw new Refusal("This server was given no workflow to launch.", 404);
        const request = admitLaunch(workflow, await bodyOf(context, launchRequest));
        return context.json({ runId: await actions.launch(request) });
      })
      .post("/solve", start("solve"))
      .post("/queue", start("enqueue"))
  );
}
