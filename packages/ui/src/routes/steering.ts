import { setTimeout as sleep } from "node:timers/promises";
import { answerQuestion, cancelRun, decideApproval, type RunView, readRun } from "@espalier/trellis-runtime";
import { Hono } from "hono";
import { Refusal, type UiOptions } from "../options.js";
import {
  answerRequest,
  bodyOf,
  decisionRequest,
  type ForkRequest,
  forkRequest,
  type ResumeRequest,
  resumeRequest,
} from "../requests.js";

export interface SteeringActions {
  resume(runId: string, request: ResumeRequest): Promise<void>;
  /** Resolves to the new run's id. */
  fork(runId: string, request: ForkRequest): Promise<string>;
}

const waitsForApproval = ({ status, error }: RunView): boolean =>
  status === "paused" && error?.code === "approval_needed";
const isBlocked = ({ status, error }: RunView): boolean => status !== "running" && error?.code === "blocked";

export function steeringRoutes(options: UiOptions, closing: AbortSignal): Hono {
  const { journal, stateDir, actions } = options;
  const store = { journal, stateDir };
  const viewOf = async (runId: string): Promise<RunView> => (await readRun(journal, runId)).run;

  async function resumeAfter(recorded: string, runId: string): Promise<void> {
    await actions.resume(runId, {}).catch((error: Error) => {
      throw new Refusal(`Your ${recorded} is recorded, but the run did not resume. ${error.message}`);
    });
  }

  /** A step that has met an undecided approval stays paused, even if the decision comes while other steps run. */
  async function resumeIfItPauses(runId: string): Promise<void> {
    while ((await journal.get(runId))?.status === "running") await sleep(250, undefined, { signal: closing });
    const run = await viewOf(runId);
    if (waitsForApproval(run) && run.approvals.every(({ decision }) => decision)) await actions.resume(runId, {});
  }

  return new Hono()
    .post("/:run/answer", async (context) => {
      const runId = context.req.param("run");
      await answerQuestion(runId, await bodyOf(context, answerRequest), store);
      if (isBlocked(await viewOf(runId))) await resumeAfter("answer", runId);
      return context.json({});
    })
    .post("/:run/decide", async (context) => {
      const runId = context.req.param("run");
      await decideApproval(runId, await bodyOf(context, decisionRequest), store);
      const run = await viewOf(runId);
      if (waitsForApproval(run)) await resumeAfter("decision", runId);
      // If this fails the run stays paused, and the page offers to resume it.
      else if (run.status === "running") resumeIfItPauses(runId).catch(() => {});
      return context.json({});
    })
    .post("/:run/cancel", async (context) => {
      const { runId } = await viewOf(context.req.param("run"));
      return context.json({ status: await cancelRun(runId, store) });
    })
    .post("/:run/resume", async (context) => {
      const { runId } = await viewOf(context.req.param("run"));
      await actions.resume(runId, await bodyOf(context, resumeRequest));
      return context.json({});
    })
    .post("/:run/fork", async (context) => {
      const { run, tasks } = await readRun(journal, context.req.param("run"));
      const request = await bodyOf(context, forkRequest);
      if (!tasks.some(({ id, iteration }) => id === request.at && iteration === request.iteration))
        throw new Refusal(`Run ${run.runId} has no such task.`, 404);
      return context.json({ runId: await actions.fork(run.runId, request) });
    });
}
