// Every journal refuses in the same words.

import { EspalierError } from "../errors.js";

export const runExists = (runId: string): EspalierError =>
  new EspalierError("run_exists", `A run named ${runId} exists. Resume it, or choose another id.`);

export const runNotFound = (runId: string): EspalierError =>
  new EspalierError("run_not_found", `There is no run named ${runId}. "espalier ps" lists the runs.`);

export function runOwned(runId: string): EspalierError {
  const fix = `Watch it with "espalier logs ${runId} --follow", or stop it with "espalier cancel ${runId}".`;
  return new EspalierError("run_owned", `Run ${runId} is already running in another process. ${fix}`);
}

export const ownershipLost = (runId: string): EspalierError =>
  new EspalierError("ownership_lost", `Another process has taken over run ${runId}.`);

export const newerFormat = (journal: string, { found, known }: { found: number; known: number }): EspalierError =>
  new EspalierError(
    "journal_unusable",
    `${journal} has format ${found}, and this Espalier reads up to ${known}. Upgrade Espalier.`,
  );
