import { type Journal, type RunSummary, readRun } from "@espalier/trellis-runtime";
import { databaseUrl, recordIdle, requireKept, stateDirFor } from "@espalier/trellis-runtime/internal";
import { duration, requestOf, treeOf, whyResumeCannotHelp } from "@espalier/trellis-runtime/projection";
import type { Command } from "commander";
import { CommandError } from "../../command-error.js";
import { table } from "../../display/format.js";
import { quotaWords, subjectOf } from "../../display/queue.js";
import { oneLine, print, printJson, printNote, printWarning, reserveStdout } from "../../display/terminal.js";
import { loadConfig } from "../../project/config.js";
import { withJournal, withRun } from "../../project/journals.js";
import { launchOf, requireCheckout } from "../../project/launch.js";
import { addToQueue } from "../../queue/add.js";
import { runsInQueue } from "../../queue/members.js";
import { itemOf, ranOutOfShare } from "../../queue/standing.js";
import { planRequest, readRequest, requestTerms } from "../solve/request.js";
import type { SolveFlags } from "../solve/start.js";

export async function add(given: string | undefined, flags: SolveFlags, command: Command): Promise<number> {
  reserveStdout();
  const [cwd, forWorkers] = [process.cwd(), databaseUrl() !== undefined];
  if (flags.uncommitted && (!forWorkers || flags.pr))
    throw new CommandError(
      "--uncommitted says what workers get of your checkout, and this request sends them nothing of it.",
    );
  await requireCheckout(cwd);
  const config = await loadConfig(cwd);
  const request = await readRequest(given, { flags, command, config });
  const plan = planRequest(await requestTerms(flags, { config, cwd, forWorkers }), request);
  const runId = await addToQueue(plan, flags.uncommitted);
  const { run } = await withRun(runId, ({ journal }) => readRun(journal, runId));
  for (const warning of run.warnings) printWarning(warning);
  if (flags.json) printJson({ request: requestOf(run), runId, status: "queued" });
  else print(runId);
  printNote('It waits in the queue, until "espalier queue run" starts it.');
  return 0;
}

export async function list({ json }: { json?: boolean }): Promise<number> {
  const stateDir = stateDirFor(process.cwd());
  const waiting = async (journal: Journal): Promise<(RunSummary & { waitsFor?: string })[]> => {
    const runs = [];
    for (const run of await runsInQueue({ journal, stateDir })) {
      // Only a run that has ended before has a spend on record, and only such a run can have met a quota.
      const waitsFor = run.queued && run.spend ? quotaWords(await readRun(journal, run.runId)) : undefined;
      runs.push({ ...run, waitsFor });
    }
    return runs;
  };
  const found = (await withJournal(stateDir, waiting)) ?? [];
  const items = found.map((run) => ({
    request: requestOf(run),
    runId: run.runId,
    status: run.queued ? "queued" : "running",
    reason: run.waitsFor,
  }));
  const rows = found.map((run) => [
    run.runId,
    run.queued ? "queued" : "running",
    `${duration(Date.now() - run.startedAt)} ago`,
    subjectOf(run),
    oneLine(run.waitsFor ?? ""),
  ]);
  if (json) printJson({ items });
  else if (items.length === 0) printNote('The queue is empty. Add to it with: espalier queue add "REQUEST"');
  else print(table([["RUN", "STATUS", "ADDED", "REQUEST"], ...rows]).join("\n"));
  return 0;
}

export async function retry(runIds: string[]): Promise<number> {
  for (const runId of runIds)
    await withRun(runId, async ({ journal }) => {
      const report = await readRun(journal, runId);
      const [{ run }, tree] = [report, treeOf(report)];
      launchOf(run);
      requireKept(run);
      if (run.status === "running" || run.status === "succeeded")
        throw new CommandError(
          `Run ${runId} has not stopped short: it ${run.status === "running" ? "is in the queue or running" : "succeeded"}.`,
        );
      if (run.status !== "failed" && whyResumeCannotHelp(run, tree))
        throw new CommandError(`Run ${runId} waits for approval. First: espalier approve ${runId} --no-resume`, 1);
      const problem = !ranOutOfShare(itemOf(await journal.read(runId))) && whyResumeCannotHelp(run, tree);
      if (problem) throw new CommandError(problem, 1);
      await recordIdle(journal, runId, () => ({ type: "run.queued" }));
      print(`Run ${runId} is in the queue.`);
    });
  return 0;
}
