// What any process can do to a run, whether or not it has a live owner.

import { setTimeout as sleep } from "node:timers/promises";
import { Secrets } from "../engine/secrets.js";
import { EspalierError, hasCode } from "../errors.js";
import type { RunStarted } from "../journal/events.js";
import { type Decision, isSteering, type Message, Steering, subjectOf } from "../journal/steering.js";
import { adviceFor } from "../view/advice.js";
import { experimentOf } from "../view/experiment-runs.js";
import { Projection, type RunReport } from "../view/projection.js";
import { withAlternatives } from "../view/refusals.js";
import { openApprovals, openQuestions } from "../view/standing.js";
import { treeOf } from "../view/tree.js";
import type { DriveOptions, RunResult, StoreOptions } from "./options.js";
import type { Owner } from "./owner.js";
import { lastFolderOf, requireKept } from "./place.js";
import { asOwner } from "./run.js";
import { type Store, withStore } from "./store.js";

type ControlOptions = StoreOptions & Pick<DriveOptions, "openWorkspace">;

const patienceMs = 60_000;

/** Asks a live owner until `whileOwned` gives a result or the owner is gone, and then acts as the owner. */
async function reach<Result>(
  store: Store,
  options: ControlOptions & { runId: string },
  { whileOwned, asTheOwner }: { whileOwned(): Promise<Result | undefined>; asTheOwner(owner: Owner): Promise<Result> },
): Promise<Result> {
  const { runId } = options;
  for (const deadline = Date.now() + patienceMs; Date.now() < deadline; await sleep(100)) {
    const { status, queued } = (await store.journal.get(runId)) ?? {};
    if (status === "running" && !queued) {
      const result = await whileOwned();
      if (result !== undefined) return result;
      continue;
    }
    try {
      return await asOwner(store, { ...options, writer: await store.journal.claim(runId) }, asTheOwner);
    } catch (error) {
      // Another process has come first, or a worker has taken the run over.
      if (!hasCode(error, "run_owned", "ownership_lost")) throw error;
    }
  }
  throw new EspalierError(
    "run_owned",
    `The process that owns run ${runId} does not answer. If it is suspended, continue it or kill it.`,
  );
}

/**
 * Cancels a run, and resolves when none of its agents is left. What was merged stays on its branch, and it can be
 * resumed. A run that has already ended keeps its status.
 */
export function cancelRun(runId: string, options: ControlOptions = {}): Promise<RunResult["status"]> {
  return withStore(options, (store) =>
    reach<RunResult["status"]>(
      store,
      { ...options, runId },
      {
        whileOwned: async () => void (await store.journal.requestCancel(runId)),
        async asTheOwner(owner) {
          const { status, queue } = owner.found;
          const waits = queue?.open || (await store.journal.get(runId))?.queued;
          const over = ["succeeded", "failed", "cancelled"].includes(status) && !waits;
          return over ? (status as RunResult["status"]) : (await owner.end({ status: "cancelled" })).status;
        },
      },
    ),
  );
}

const alreadySettled = (runId: string, subject: string): string =>
  `${subject} of run ${runId} is already settled. To go another way, fork the run.`;

/** Why nobody would act on an answer or a decision about `subject`. */
function whyUnheard(report: RunReport, subject: string): string | undefined {
  const [{ run }, tree] = [report, treeOf(report)];
  const isAbout = (one: object): boolean => Object(one).question === subject || Object(one).approval === subject;
  if (![...openQuestions(run), ...openApprovals(run)].some(isAbout)) return alreadySettled(run.runId, subject);
  if (adviceFor(run, tree).actions.some(isAbout) || experimentOf(run)) return undefined;
  const state = run.status === "succeeded" ? "has already succeeded" : "has no author with a turn left";
  return withAlternatives(`Run ${run.runId} ${state}, so nobody would hear this.`, run, tree);
}

function tell(runId: string, message: Message, options: StoreOptions): Promise<void> {
  const subject = subjectOf(message);
  const refuse = (problem: string): EspalierError => new EspalierError("invalid_options", problem);
  return withStore(options, async (store) => {
    const events = await store.journal.read(runId);
    const report = new Projection(events).report();
    const { run } = report;
    const steering = new Steering();
    for (const event of events) if (isSteering(event)) steering.apply(event);
    const question = steering.questions.find((asked) => asked.to === "person" && asked.question === subject);
    const wasAsked = "question" in message ? question : run.approvals.some(({ approval }) => approval === subject);
    if (!wasAsked) throw refuse(`Run ${runId} has asked you nothing named ${subject}.`);
    requireKept(run);
    const unheard = whyUnheard(report, question?.repeats ?? subject);
    if (unheard) throw refuse(unheard);
    const cwd = lastFolderOf(run, { ...options, ...store });
    const secrets = new Secrets({ cwd, include: (events[0] as RunStarted).include });
    if (!(await store.journal.post(runId, secrets.remove(message)))) throw refuse(alreadySettled(runId, subject));
    const after = events.at(-1)?.seq;
    const heard = async (): Promise<true | undefined> =>
      (await store.journal.read(runId, { after })).some(
        (event) => event.type === message.type && subjectOf(event as Message) === subject,
      ) || undefined;
    await reach<unknown>(store, { ...options, runId }, { whileOwned: heard, asTheOwner: (owner) => owner.readInbox() });
  });
}

/** Resolves once the answer is in the journal. It reaches the asking author's next turn. It resumes nothing. */
export async function answerQuestion(
  runId: string,
  { question, answer }: { question: string; answer: string },
  options: StoreOptions = {},
): Promise<void> {
  if (typeof answer !== "string" || answer.trim() === "")
    throw new EspalierError("invalid_options", "The answer is empty. Give some text.");
  return tell(runId, { type: "question.answered", question, answer }, options);
}

/** Resolves once the decision is in the journal. It resumes nothing. */
export async function decideApproval(
  runId: string,
  { approval, approved, reason }: { approval: string } & Decision,
  options: StoreOptions = {},
): Promise<void> {
  if (approved !== true && !reason?.trim())
    throw new EspalierError("invalid_options", "A rejection needs a reason. Say what should change.");
  return tell(runId, { type: "approval.decided", approval, approved: approved === true, reason }, options);
}
