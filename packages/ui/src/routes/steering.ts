import { setTimeout as sleep } from "node:timers/promises";
import {
  answerQuestion,
  cancelRun,
  decideApproval,
  type RunReport,
  type RunView,
  readRun,
} from "@espalier/trellis-runtime";
import {
  type Action,
  type AnswerAction,
  type ApproveAction,
  adviceFor,
  givesMore,
  treeOf,
  usedWords,
} from "@espalier/trellis-runtime/projection";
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
import type { Steered } from "../steering-wire.js";

export interface SteeringActions {
  resume(runId: string, request: ResumeRequest): Promise<void>;
  /** Resolves to the new run's id. */
  fork(runId: string, request: ForkRequest): Promise<string>;
}

type Going = Pick<Steered, "resumed" | "problem">;

const waitsForApproval = ({ status, error }: RunView): boolean =>
  status === "paused" && error?.code === "approval_needed";

const offersFor = (report: RunReport): Action[] => adviceFor(report.run, treeOf(report)).actions;

/** An answer or a decision cannot be taken back, so a budget that is too low, or would be lost, is refused first. */
function requireFunding(
  report: RunReport,
  offer?: AnswerAction | ApproveAction,
  given: ResumeRequest["budget"] = {},
): void {
  if (offer?.resumes === false && Object.keys(given).length > 0)
    throw new Refusal("A budget is for the resume that follows, and none would. Leave it out.", 400);
  const [{ run }, tree] = [report, treeOf(report)];
  const { usd, tokens, minutes } = given;
  if (offer?.needs !== "budget" || givesMore(run, tree, { usd, tokens, timeMs: minutes && minutes * 60_000 })) return;
  throw new Refusal(
    `The budget is too low to go on: the run has used ${usedWords(run, tree)}. Enter a higher one.`,
    400,
  );
}

export function steeringRoutes(options: UiOptions, closing: AbortSignal): Hono {
  const { journal, stateDir, actions } = options;
  const store = { journal, stateDir };
  const viewOf = async (runId: string): Promise<RunView> => (await readRun(journal, runId)).run;

  async function replyFor(runId: string, going: Going = { resumed: false }): Promise<Steered> {
    return { ...going, seq: (await journal.read(runId)).length };
  }

  /** After an answer or a decision. The run may still wait for another. */
  async function goOn(report: RunReport, request: ResumeRequest): Promise<Going> {
    if (!offersFor(report).some(({ type }) => type === "resume")) return { resumed: false };
    return actions.resume(report.run.runId, request).then(
      () => ({ resumed: true }),
      (error: Error) => ({ resumed: false, problem: error.message }),
    );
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
      const { budget, ...answer } = await bodyOf(context, answerRequest);
      const before = await readRun(journal, runId);
      const offer = offersFor(before)
        .filter((action) => action.type === "answer")
        .find(({ question }) => question === answer.question);
      requireFunding(before, offer, budget);
      await answerQuestion(runId, answer, store);
      const going = offer?.resumes ? await goOn(await readRun(journal, runId), { budget }) : undefined;
      return context.json(await replyFor(runId, going));
    })
    .post("/:run/decide", async (context) => {
      const runId = context.req.param("run");
      const { budget, ...decision } = await bodyOf(context, decisionRequest);
      const before = await readRun(journal, runId);
      const offer = offersFor(before)
        .filter((action) => action.type === "approve")
        .find(({ approval }) => approval === decision.approval);
      requireFunding(before, offer, budget);
      await decideApproval(runId, decision, store);
      const after = await readRun(journal, runId);
      const isRunning = after.run.status === "running";
      // If this fails the run stays paused, and the page offers to resume it.
      if (isRunning) resumeIfItPauses(runId).catch(() => {});
      const resumes = !isRunning && (offer?.resumes || before.run.status === "running");
      return context.json(await replyFor(runId, resumes ? await goOn(after, { budget }) : undefined));
    })
    .post("/:run/cancel", async (context) => {
      const { runId } = await viewOf(context.req.param("run"));
      const status = await cancelRun(runId, store);
      return context.json({ status, ...(await replyFor(runId)) });
    })
    .post("/:run/resume", async (context) => {
      const { runId } = await viewOf(context.req.param("run"));
      await actions.resume(runId, await bodyOf(context, resumeRequest));
      return context.json(await replyFor(runId, { resumed: true }));
    })
    .post("/:run/fork", async (context) => {
      const { run, tasks } = await readRun(journal, context.req.param("run"));
      const request = await bodyOf(context, forkRequest);
      if (!tasks.some(({ id, iteration }) => id === request.at && iteration === request.iteration))
        throw new Refusal(`Run ${run.runId} has no such task.`, 404);
      return context.json({ runId: await actions.fork(run.runId, request) });
    });
}
