import { setTimeout as sleep } from "node:timers/promises";
import { answerQuestion, decideApproval, readRun } from "@espalier/trellis-runtime";
import { requireKept } from "@espalier/trellis-runtime/internal";
import { isDecided, openApprovals, treeOf } from "@espalier/trellis-runtime/projection";
import { CommandError } from "../command-error.js";
import { approvalLines, questionLines } from "../display/steering.js";
import { print, printJson, printNote } from "../display/terminal.js";
import { withRun } from "../project/journals.js";
import { resume } from "./resume.js";

interface Flags {
  /** False with `--no-resume`. */
  resume: boolean;
  json?: boolean;
}

function leave(runId: string, note: string): number {
  printNote(note.replace("RUN", runId));
  return 0;
}

export async function answer(
  runId: string,
  question: string | undefined,
  text: string | undefined,
  flags: Flags,
): Promise<number> {
  const report = await withRun(runId, async (store) => {
    if (question !== undefined && text === undefined)
      throw new CommandError(`Give the answer too: espalier answer ${runId} ${question} "..."`);
    if (question !== undefined && text !== undefined) {
      requireKept((await readRun(store.journal, runId)).run);
      await answerQuestion(runId, { question, answer: text }, store);
    }
    return readRun(store.journal, runId);
  });
  const { run } = report;
  if (question === undefined) {
    const questions = run.questions.filter(({ to }) => to === "person");
    if (flags.json) printJson(questions);
    else if (questions.length > 0) print(questionLines(questions).join("\n"));
    return questions.length > 0 ? 0 : leave(runId, "Run RUN has asked you nothing.");
  }
  if (run.status === "running") return leave(runId, "Recorded. Its author reads it on its next turn.");
  if (run.error?.code !== "blocked" && isDecided(run, treeOf(report)))
    return leave(
      runId,
      "Recorded, but no author has a turn left to read it. To go on: espalier fork RUN --at TASK --note TEXT",
    );
  const unblocks =
    run.error?.code === "blocked" &&
    run.questions.some((asked) => asked.question === question && asked.node === "root");
  return unblocks && flags.resume
    ? resume(runId, { json: flags.json })
    : leave(runId, "Recorded. Go on with: espalier resume RUN");
}

export async function approve(
  runId: string,
  id: string | undefined,
  { reject, ...flags }: Flags & { reject?: string },
): Promise<number> {
  await withRun(runId, async (store) => {
    const { run } = await readRun(store.journal, runId);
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
    const isRunning = async (): Promise<boolean> => (await store.journal.get(runId))?.status === "running";
    if (flags.resume && (await isRunning()))
      printNote("Recorded. Waiting for the run's other branches, to go on from there.");
    while (flags.resume && (await isRunning())) await sleep(200);
  });
  return flags.resume ? resume(runId, { json: flags.json }) : leave(runId, "Recorded. Go on with: espalier resume RUN");
}
