import { groupRuns, listExperiments, readExperiment } from "@espalier/evals";
import { stateDirFor } from "@espalier/trellis-runtime/internal";
import { duration } from "@espalier/trellis-runtime/projection";
import { CommandError } from "../../command-error.js";
import { table } from "../../display/format.js";
import { print, printJson, printNote } from "../../display/terminal.js";
import { withJournal, withRun } from "../../project/journals.js";
import { type ReportFlags, reportOptionsOf, requireWritable, showGrouping, showReport } from "./output.js";

const none =
  'This project has no experiments. Start one with "espalier experiment cheapest" or "espalier experiment run FILE".';

async function ownExperiments(): ReturnType<typeof listExperiments> {
  return (await withJournal(stateDirFor(process.cwd()), listExperiments)) ?? [];
}

async function reportOrdinary(flags: ReportFlags): Promise<void> {
  const { by } = reportOptionsOf({ by: flags.by ?? ["role"] });
  const grouping = await withJournal(stateDirFor(process.cwd()), (journal) => groupRuns(journal, { by }));
  showGrouping(grouping ?? { by, groups: [] }, flags);
}

export async function report(wanted: string | undefined, flags: ReportFlags & { ordinary?: boolean }): Promise<number> {
  requireWritable(flags.html);
  if (flags.ordinary && wanted) throw new CommandError("Give an experiment or --ordinary, not both.");
  if (flags.ordinary) return reportOrdinary(flags).then(() => 0);
  const all = await ownExperiments();
  const found = all.find(({ id }) => id === wanted) ?? all.find(({ name }) => wanted === undefined || name === wanted);
  const id = found?.id ?? wanted;
  if (id === undefined) throw new CommandError(none);
  const read = withRun(id, ({ journal }) => readExperiment(journal, id, reportOptionsOf(flags)));
  const result = await read.catch((error: unknown) => {
    const unknown = error instanceof CommandError && error.message.startsWith("There is no run");
    throw unknown ? new CommandError(`There is no experiment ${id}. "espalier experiment list" lists them.`) : error;
  });
  showReport(result, flags);
  return 0;
}

export async function list({ json }: { json?: boolean }): Promise<number> {
  const all = await ownExperiments();
  const rows = all.map(({ id, status, startedAt }) => [
    id,
    status === "succeeded" ? "finished" : status,
    `${duration(Date.now() - startedAt)} ago`,
  ]);
  if (json) printJson(all);
  else if (all.length === 0) printNote(none);
  else print(table([["EXPERIMENT", "STATUS", "STARTED"], ...rows]).join("\n"));
  return 0;
}
