import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import type { MemoryStore } from "@espalier/memory-core";
import { type Budget, EspalierError, type RunError, type RunEvent, type RunWriter } from "@espalier/trellis-runtime";
import {
  messageOf,
  newRunId,
  openDefaultMemoryStore,
  openJournal,
  parseOrRefuse,
  restore,
  Secrets,
  stateDirFor,
  watchStopRequests,
} from "@espalier/trellis-runtime/internal";
import { experimentWorkflowName } from "@espalier/trellis-runtime/projection";
import { endTaggedProcesses } from "@espalier/workspace";
import { refusal } from "../common.js";
import { type ExperimentReport, readExperiment } from "../report/report.js";
import { armsOf } from "./arms.js";
import { copiesOf, copyBanks, emptyBanks } from "./banks.js";
import { Coordinator } from "./coordinator.js";
import { defineExperiment, type Experiment } from "./define.js";
import { sealedOff } from "./isolation.js";
import { type ExperimentEvent, type ExperimentOptions, optionsSchema, type Session } from "./options.js";
import { changesBetween, type Plan, trialsOf, withholdSecrets } from "./plan.js";
import { type Prepared, prepare } from "./prepare.js";
import { type ExperimentRecord, readRecord, steps, wholeStep } from "./record.js";

const defaultSlots = 8;

/** The budget on record stands until the caller, or an edit of the definition, gives another. */
function capFor({ budget: stated }: Experiment, given: Budget = {}, recorded?: ExperimentRecord): Budget | undefined {
  const edited = !recorded || JSON.stringify(stated) !== JSON.stringify(recorded.plan.stated.budget);
  const parts = [recorded?.run.budget, edited ? stated : undefined, given].flatMap((part) =>
    Object.entries(part ?? {}),
  );
  const limits = parts.filter(([, limit]) => limit !== undefined);
  return limits.length > 0 ? Object.fromEntries(limits) : undefined;
}

function slotsFor({ maxConcurrency, experiment }: Session, { arms }: Plan): number {
  const widest = Math.max(...arms.map((arm) => arm.maxConcurrency));
  const slots = maxConcurrency ?? experiment.maxConcurrency ?? Math.max(defaultSlots, widest);
  if (slots >= widest) return slots;
  throw refusal(
    `The experiment may run ${slots} task(s) at once, but one trial may run ${widest}. Raise the first, or set trellis: { maxConcurrency: ${slots} }.`,
  );
}

/** The events that let a recorded experiment go on. Trials under two definitions could not be compared. */
function resumeEvents(session: Session, recorded: ExperimentRecord, { plan, scorers }: Prepared): RunEvent[] {
  const { id, rescore, cap } = session;
  const changed = (what: string): EspalierError =>
    new EspalierError("run_changed", `Since the experiment ${id} began, this has changed: ${what}`);
  const changes = changesBetween(recorded.plan, plan);
  if (changes.length > 0) {
    const listed = `${changes.slice(0, 6).join("; ")}${changes.length > 6 ? "; and more" : ""}`;
    throw changed(`${listed}. Undo that, or start a fresh experiment.`);
  }
  if (recorded.plan.store !== plan.store && recorded.facts.size < trialsOf(plan).length)
    throw changed(
      `the memory store. Its banks are in "${recorded.plan.store}". Use that store, or start a fresh experiment.`,
    );
  if (!rescore && JSON.stringify(scorers) !== JSON.stringify(recorded.scorers))
    throw changed("the scorers or their hidden files. Undo that, or rescore the experiment, which repeats no trial.");
  return [
    { type: "run.resumed", accepted: [], discarded: [], budget: cap },
    ...(rescore ? wholeStep(steps.scorers, scorers, recorded.round + 1) : []),
  ];
}

function create(
  { journal, id, cwd, cap, launch }: Session,
  { plan, scorers }: Prepared,
  { slots, secrets }: { slots: number; secrets: Secrets },
): Promise<RunWriter> {
  const { name } = plan;
  const started = {
    workflow: experimentWorkflowName(name),
    input: { name },
    cwd,
    budget: cap,
    launch,
    processTag: randomUUID(),
  };
  return journal.create(id, { type: "run.started", ...started, maxConcurrency: slots, explicitConcurrency: true }, [
    ...wholeStep(steps.plan, withholdSecrets(plan, secrets)),
    ...wholeStep(steps.scorers, scorers),
  ]);
}

/** The record with the secrets that were withheld from its plan, which trials need. */
async function readWholeRecord({ journal, id }: Pick<Session, "journal" | "id">): Promise<ExperimentRecord> {
  const record = await readRecord(journal, id);
  return { ...record, plan: restore(record.plan, `A case or an arm of the experiment ${id}`) };
}

/** `stop` fires with the status that the experiment ends in. */
function watch({ signal, interrupt }: Session, writer: RunWriter): { stop: AbortSignal; end(): void } {
  const stopper = new AbortController();
  // Every running trial and scorer listens.
  setMaxListeners(0, stopper.signal);
  const readInbox = async (): Promise<void> => {
    if ((await writer.poll()).cancelRequested) stopper.abort("cancelled");
  };
  return { stop: stopper.signal, end: watchStopRequests(stopper, { signal, interrupt, readInbox }) };
}

async function execute(session: Session, writer: RunWriter, prepared: Prepared & { slots: number }): Promise<void> {
  const { journal, id, memoryStore: store } = session;
  const { cases, starting, slots } = prepared;
  const limit = prepared.plan.trialBudget;
  const record = await readWholeRecord(session);
  const { processTag } = record.run;
  const trials = trialsOf(record.plan);
  const announce = (event: ExperimentEvent): void => {
    try {
      session.onProgress?.(event);
    } catch (error) {
      process.emitWarning(`onProgress threw: ${messageOf(error)}`, "EspalierWarning");
    }
  };
  announce({
    type: "experiment.started",
    id,
    processTag,
    trials: trials.length,
    finished: record.scored.size,
    trialBudget: limit,
  });
  const { stop, end } = watch(session, writer);
  let error: RunError | undefined;
  try {
    if (store && starting) {
      await copyBanks(store, { trials, from: starting, signal: stop });
      await Promise.all(wholeStep(steps.banks, null).map((event) => writer.append(event)));
    }
    error = await new Coordinator({ session, record, writer, cases, limit, slots, stop, announce }).run();
    if (store && record.scored.size === trials.length && !session.keepBanks)
      await emptyBanks(store, copiesOf(trials).keys()).catch((cause: unknown) => {
        throw new Error(`The copies of the banks are still in the store. ${messageOf(cause)}`);
      });
  } catch (cause) {
    error = { code: "crash", message: messageOf(cause) };
  } finally {
    end();
  }
  await endTaggedProcesses(processTag);
  const status = record.scored.size === trials.length ? "succeeded" : stop.aborted ? stop.reason : "paused";
  const { spend } = (await readRecord(journal, id)).run;
  await writer.append({ type: "run.ended", status, spend, output: null, error: stop.aborted ? undefined : error });
}

async function runSession(options: Omit<Session, "cap">): Promise<void> {
  const { journal, id, experiment, budget, rescore } = options;
  // Reading the project's secrets also lets `restore` find them.
  const secrets = new Secrets(options);
  let writer = (await journal.get(id)) && (await journal.claim(id));
  try {
    const recorded = writer && (await readWholeRecord(options));
    if (rescore && !recorded) throw refusal(`There is no experiment ${id} to rescore. Give the id of an earlier one.`);
    if (recorded) await endTaggedProcesses(recorded.run.processTag);
    const session = { ...options, cap: capFor(experiment, budget, recorded) };
    const prepared = await prepare(session, recorded);
    const slots = slotsFor(session, prepared.plan);
    const events = recorded ? resumeEvents(session, recorded, prepared) : [];
    if (recorded?.run.status === "succeeded" && !rescore) return;
    writer ??= await create(session, prepared, { slots, secrets });
    await Promise.all(events.map((event) => writer?.append(event)));
    await execute(sealedOff(session, prepared.seal), writer, { ...prepared, slots });
  } finally {
    await writer?.release();
  }
}

/**
 * Runs an experiment, or goes on with the one that has this `id`, and gives its report. No finished trial or score is
 * repeated. It rejects only when the experiment is refused, or when the journal cannot be written.
 */
export async function runExperiment(
  experiment: Experiment,
  options: ExperimentOptions = {},
): Promise<ExperimentReport> {
  defineExperiment(experiment);
  parseOrRefuse(optionsSchema, options, { what: "The call of runExperiment", code: "invalid_options" });
  const cwd = realpathSync(options.cwd ?? process.cwd());
  const { id = `${experiment.name}-${newRunId()}`, dir = cwd } = options;
  const stateDir = resolve(options.stateDir ?? stateDirFor(cwd));
  const remembers = armsOf(experiment).some(({ memory }) => memory);
  const journal = options.journal ?? (await openJournal(stateDir, { cwd }));
  let ownStore: MemoryStore | undefined;
  try {
    if (remembers && !options.memoryStore) ownStore = await openDefaultMemoryStore({ stateDir, journal, cwd });
    const memoryStore = remembers ? (options.memoryStore ?? ownStore) : undefined;
    await runSession({ ...options, experiment, id, cwd, dir: resolve(dir), stateDir, journal, memoryStore });
    return await readExperiment(journal, id);
  } finally {
    await ownStore?.close();
    if (!options.journal) await journal.close();
  }
}
