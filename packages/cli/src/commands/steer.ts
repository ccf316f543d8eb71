import { setTimeout as sleep } from "node:timers/promises";
import { answerQuestion, decideApproval, type RunReport, readRun } from "@espalier/trellis-runtime";
import { requireKept } from "@espalier/trellis-runtime/internal";
import { adviceFor, commandFor, openApprovals, treeOf } from "@espalier/trellis-runtime/projection";
import { CommandError } from "../command-error.js";
import { approvalLines, questionLines } from "../display/steering.js";
import { print, printJson, printNote } from "../display/terminal.js";
import type { BudgetFlags } from "../options.js";
import { withRun } from "../project/journals.js";
import { budgetFrom } from "./foreground.js";
import { resume } from "./resume.js";

interface Flags extends BudgetFlags {
  /** False with `--no-resume`. */
  resume: boolean;
  json?: boolean;
}

function leave(note: string): number {
  printNote(note);
  return 0;
}

/** A budget is given to the resume that follows, so without one it would be lost. */
function requireResumeFor(flags: Flags, resumes: boolean): void {
  if (budgetFrom(flags) && !(resumes && flags.resume))
    throw new CommandError("A budget is for the resume that follows, and none would. Give it to espalier resume.");
}

/** Resumes a run whose answer or decision is recorded, or says what it takes to go on. */
function goOn(report: RunReport, { resume: resumes, ...flags }: Flags): Promise<number> | number {
  const { run } = report;
  if (resumes) {
    printNote("Recorded.");
    return resume(run.runId, flags);
  }
  const { actions } = adviceFor(run, treeOf(report));
  const next =
    actions.find(({ type }) => ["resume", "run_queue", "run_worker"].includes(type)) ??
    actions.find(({ type }) => type === "approve");
  return leave(`Recorded. Go on with: ${commandFor(run.runId, next ?? { type: "resume", reason: "go on" })}`);
}

async function listQuestions(runId: string, { json }: Flags): Promise<number> {
  const { run } = await withRun(runId, ({ journal }) => readRun(journal, runId));
  const questions = run.questions.filter(({ to }) => to === "person");
  if (json) printJson(questions);
  else if (questions.length > 0) print(questionLines(questions).join("\n"));
  return questions.length > 0 ? 0 : leave(`Run ${runId} has asked you nothing.`);
}

export async function answer(
  runId: string,
  question: string | undefined,
  text: string | undefined,
  flags: Flags,
): Promise<number> {
  if (question === undefined) return listQuestions(runId, flags);
  if (text === undefined) throw new CommandError(`Give the answer too: espalier answer ${runId} ${question} "..."`);
  const { report, resumes } = await withRun(runId, async (store) => {
    const before = await readRun(store.journal, runId);
    const offers = adviceFor(before.run, treeOf(before)).actions.filter((action) => action.type === "answer");
    // A question that was asked again is offered under its first name.
    const { resumes = false } = offers.find((offer) => offer.question === question) ?? offers[0] ?? {};
    requireResumeFor(flags, resumes);
    await answerQuestion(runId, { question, answer: text }, store);
    return { report: await readRun(store.journal, runId), resumes };
  });
  if (report.run.status === "running") return leave("Recorded. Its author reads it on its next turn.");
  return goOn(report, { ...flags, resume: resumes && flags.resume });
}

export async function approve(
  runId: string,
  id: string | undefined,
  { reject, ...flags }: Flags & { reject?: string },
): Promise<number> {
  const report = await withRun(runId, async (store) => {
    const { run } = await readRun(store.journal, runId);
    requireResumeFor(flags, !run.queued);
    requireKept(run);
    const open = openApprovals(run);
    const approval = id ?? (open.length === 1 ? open[0]?.approval : undefined);
    if (approval === undefined) {
      throw new CommandError(
        open.length === 0
          ? `Run ${runId} waits for no approval.`
          : `Name the one that you mean:\n${approvalLines(open).join("\n")}`,
      );
    }
    await decideApproval(runId, { approval, approved: reject === undefined, reason: reject }, store);
    const isRunning = async (): Promise<boolean> => {
      const { status, queued } = (await store.journal.get(runId)) ?? {};
      return status === "running" && !queued;
    };
    if (flags.resume && (await isRunning()))
      printNote("Recorded. Waiting for the run's other branches, to go on from there.");
    while (flags.resume && (await isRunning())) await sleep(200);
    return readRun(store.journal, runId);
  });
  return goOn(report, report.run.queued ? { ...flags, resume: false } : flags);
}
