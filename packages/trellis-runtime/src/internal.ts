// What the other Espalier packages need of the runtime. Nothing here is promised to stay as it is.

export { callWithRetries } from "./engine/agent-call.js";
export { chargedTo } from "./engine/budget/ledger.js";
export { runCheckIn, runSetup } from "./engine/commands.js";
export { conventionNames } from "./engine/conventions.js";
export { openDefaultMemoryStore, projectNumberIn } from "./engine/memory/default-store.js";
export { readFolder } from "./engine/memory/files.js";
export { addressOf, deliverMemories, forgetUndelivered } from "./engine/memory/sender.js";
export { Preflight } from "./engine/preflight.js";
export { restore, Secrets } from "./engine/secrets.js";
export { hasCode, messageOf } from "./errors.js";
export { callEndOf, measures, type Totals, totalsOf } from "./journal/charge.js";
export { asIdle, type PullRequest } from "./journal/events.js";
export { outboxEntryOf } from "./journal/journal.js";
export { unusable } from "./journal/postgres/database.js";
export { addSpend, noSpend } from "./journal/spend.js";
export { holdLock } from "./journal/sqlite/owner-lock.js";
export { parseOrRefuse } from "./parse.js";
export { type ComparedTest, type Comparison, compareChecks } from "./run/compare.js";
export { packRun, pinCode, replaceCode } from "./run/detach.js";
export { type Placed, recordOf } from "./run/earlier-run.js";
export { environmentShape, sandboxSetting } from "./run/options.js";
export {
  checkoutOf,
  folderOf,
  isRepositoryOf,
  lastFolderOf,
  publishedResultOf,
  requireKept,
  startOf,
  withChangesOf,
  workspaceOptionsOf,
} from "./run/place.js";
export { claimState, noteLocation, stateDirFor, stateDirsFor } from "./run/project-state.js";
export { endInPlace, queueRun, recordIdle } from "./run/queue.js";
export { planRecheck } from "./run/recheck.js";
export { checksOfRevision, concurrencyFor, planRevision, solveInput } from "./run/revise.js";
export { newRunId, type RunPlan, startRun } from "./run/run.js";
export { shownPatch } from "./run/shown-patch.js";
export { watchStopRequests } from "./run/stop-requests.js";
export { openJournal } from "./run/store.js";
export { allStateDirs, databaseUrl, journalPath, memoryPath, projectRoot, remoteName } from "./state-dir.js";
export { castSchema, type SolveSettings, solveSettings, workersOf } from "./strategies/solve/settings.js";
export { examineChange } from "./verify/change.js";
export { isCiFile } from "./verify/ci-files.js";
export { commitMessage } from "./verify/commit-message.js";
export { mixedTimeout, type Observed, observeCommit, requireUsable } from "./verify/observe.js";
export { checksSchema, commandOf, detectedAs, distinctChecks, proofOptionsShape } from "./verify/terms.js";
export { isWorkflow } from "./workflow/define.js";
export { UnprovenWorker } from "./workflow/elements.js";
