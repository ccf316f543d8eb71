// Reads a run's change for the page, from its saved files or else from its branch.

import { isTestPath } from "@espalier/proof";
import type { RunReport, RunView } from "@espalier/trellis-runtime";
import { publishedResultOf, shownPatch, startOf, withChangesOf } from "@espalier/trellis-runtime/internal";
import { resultRange, savedRanges } from "@espalier/trellis-runtime/projection";
import { type ChangeReader, type Range, WorkspaceError } from "@espalier/workspace";
import { Refusal } from "./options.js";
import type { ShownPatch } from "./review-wire.js";

type Reading = Omit<ShownPatch, "folder">;

const maxPatchLength = 2_000_000;

/** Only commits that the run's own journal names can be read. A saved change can also be read from the run's start. */
function rangeOf(report: RunReport, { from, to }: Record<string, string | undefined>): Range {
  const { run } = report;
  const saved = savedRanges(report);
  const fromStart = saved.map((range) => ({ ...range, from: run.snapshot?.commit ?? range.from }));
  const range = [resultRange(run), ...saved, ...fromStart].find(
    (known) => known && known.from === from && known.to === to,
  );
  if (range) return range;
  throw new Refusal(`Run ${run.runId} has no such change.`, 404);
}

async function read(changes: ChangeReader, range: Range): Promise<Reading> {
  const text = await shownPatch(changes, range, 4 * maxPatchLength);
  const tests = (await changes.measure(range)).map(({ path }) => path).filter((path) => isTestPath(path));
  if (text.length <= maxPatchLength) return { text, tests, shortened: false };
  return { text: text.slice(0, text.lastIndexOf("\ndiff --git ", maxPatchLength) + 1), tests, shortened: true };
}

const gone = (notice: string): Reading => ({ text: "", tests: [], shortened: false, notice, gone: true });

async function readPruned(run: RunView, range: Range, stateDir: string): Promise<Reading> {
  const removed =
    'The saved files of this run are gone: "espalier prune" removes them once a change is applied or merged.';
  if (range.to !== run.head || range.from !== run.snapshot?.commit)
    return gone(`${removed} Only its result had a branch.`);
  const found = await publishedResultOf(run, { stateDir });
  if (!found) return gone(`${removed} This repository no longer has the change on the branch espalier/${run.runId}.`);
  return { ...(await read(found.changes, found.range)), notice: `${removed} This diff was read from your repository.` };
}

export async function readPatch(
  report: RunReport,
  asked: Record<string, string | undefined>,
  stateDir: string,
): Promise<ShownPatch> {
  const { run } = report;
  const range = rangeOf(report, asked);
  const folder = run.detached?.folder ?? startOf(run, stateDir).folder;
  if (run.discarded) return { folder, ...gone("This run was discarded, so its branch and its saved files are gone.") };
  try {
    return { folder, ...(await withChangesOf(run, { stateDir }, (changes) => read(changes, range))) };
  } catch (error) {
    if (!(error instanceof WorkspaceError && ["unknown_commit", "remote_missing"].includes(error.code))) throw error;
    const reading = await readPruned(run, range, stateDir);
    // A prune is only one reason why a remote lacks a run, and the error names the others.
    if (reading.gone && error.code === "remote_missing") throw error;
    return { folder, pruned: true, ...reading };
  }
}
