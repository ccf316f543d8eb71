import { posix } from "node:path";
import {
  type Briefing,
  checkArtifacts,
  type Reading,
  readReply,
  runtimeFailure,
  type Settlement,
  schemaFor,
  type Turn,
} from "@espalier/trellis-ir";
import { callAgent } from "../engine/agent-call.js";
import type { Head } from "../engine/files.js";
import type { Step } from "../engine/stop.js";
import { runTask } from "../engine/task.js";
import type { TaskSpec } from "../engine/task-spec.js";
import type { TaskDescriptor, TaskResult } from "../journal/events.js";
import { toJson } from "../parse.js";
import { describeTask, type Job, type TaskPlace, type TrellisRun } from "./job.js";
import { askTool } from "./questions.js";
import { testChangesToReview } from "./test-changes.js";

export interface TurnOptions extends Pick<TaskSpec, "inputs" | "agentNames"> {
  place: TaskPlace;
  head: Head;
  /** That of the node's lane. */
  width: number;
  turn: Turn;
  edits: boolean;
  prompt(briefing: Briefing): string;
}

/** A prompt has room for far less. This keeps an agent's file of gigabytes out of memory. */
const maxPatchBytes = 2 ** 21;

async function briefingFor(trellis: TrellisRun, job: Job, head: Head): Promise<Briefing> {
  const { files } = trellis.run;
  const patchOf = async (from: string, to: string, paths?: string[]): Promise<string> => {
    const patch = await (await files.workspace()).patch({ from, to }, { paths, maxBytes: maxPatchBytes });
    return `${patch}${patch.length === maxPatchBytes ? "\n[The rest of the patch is left out.]" : ""}`;
  };
  const inputs = await Promise.all(
    job.inputs.map(async (outcome) => ({
      outcome,
      patch: outcome.change && (await patchOf(outcome.change.base, outcome.change.commit)),
    })),
  );
  const testChanges = await Promise.all(
    (await testChangesToReview(trellis, job, head)).map(async ({ path }) => {
      return { path, patch: await patchOf(await files.commit(trellis.start), await files.commit(head), [path]) };
    }),
  );
  return { assignment: job.assignment, inputs, testChanges, canAsk: true };
}

function commitMessage({ assignment: { id, goal, role, work } }: Job): string {
  const line = goal.trim().split("\n", 1)[0] ?? "";
  return `${line.length > 72 ? `${line.slice(0, 71)}…` : line}\n\nNode ${id}: ${work} by ${role}.`;
}

/** One call of a node's agent. The task's output is the reply as it was sent, valid or not. */
export function takeTurn(trellis: TrellisRun, job: Job, options: TurnOptions): Step<TaskResult> {
  const { run, settings } = trellis;
  const { head, width, edits, inputs, agentNames } = options;
  const descriptor: TaskDescriptor = { ...describeTask(trellis, job, options.place), kind: "agent" };
  return runTask(run, {
    descriptor,
    head,
    inputs,
    agentNames,
    call: {
      chain: settings.agents[job.assignment.role],
      goal: job.assignment.goal,
      width,
      prompt: async () => options.prompt(await briefingFor(trellis, job, head)),
    },
    timeoutMs: run.timeoutMs,
    saveAs: commitMessage(job),
    // Nobody hears of the root's failure but the user, whose resume asks for another try.
    failureIsHandled: job.parent !== undefined,
    work: async (attempt) => {
      const call = {
        descriptor,
        schema: schemaFor(options.turn),
        edits,
        tools: [askTool(trellis, job, options.turn.rules ? "person" : "author")],
      };
      const { output, text, stopped } = await callAgent(run, attempt, call);
      return { output: toJson(output ?? text ?? ""), stopped };
    },
  });
}

/** The settlement of a turn that gave no reply. */
export function failedTurn({ error, agent, change }: TaskResult): Settlement | undefined {
  if (!error) return undefined;
  const failure = runtimeFailure(
    error.code === "timeout" || error.code === "budget_exhausted" ? error.code : "crash",
    error.message,
  );
  return { ...failure, agent, ...(change && { change: { ...change, merged: false } }) };
}

export interface Evidence {
  /** The files as the agent left them. */
  head: Head;
  /** Files that exist in saved changes, or that were deleted, and that an answer may also name. */
  alsoKnown: readonly string[];
  /** The worktrees that it saw. Models name files by absolute paths there. */
  dirs: readonly (string | undefined)[];
}

function artifactPath(named: string, dirs: Evidence["dirs"]): string {
  const dir = dirs.find((candidate) => candidate && named.startsWith(`${candidate}/`));
  const path = posix.normalize((dir ? named.slice(dir.length + 1) : named).replace(/:\d+(?:[-:]\d+)?$/, ""));
  return path.replace(/(?<=.)\/$/, "");
}

/** Validates a turn's reply, and looks for the artifacts that it names. */
export async function readTurn(
  trellis: TrellisRun,
  reply: TaskResult,
  turn: Turn,
  evidence: Evidence,
): Promise<Reading> {
  const reading = readReply(reply, turn);
  const answer = reading.ok ? reading.reply.outcome : undefined;
  if (answer?.tag !== "complete" || !answer.artifacts?.length) return reading;

  const { files } = trellis.run;
  const raw = typeof reply.output === "string" ? reply.output : JSON.stringify(reply.output);
  answer.artifacts = answer.artifacts.map((named) => artifactPath(named, evidence.dirs));
  const inCommit = await (await files.workspace()).existing(await files.commit(evidence.head), answer.artifacts);
  const known = new Set([...inCommit, ...evidence.alsoKnown]);
  const missing = answer.artifacts.filter((path) => !known.has(path));
  return missing.length === 0 ? reading : { ok: false, diagnostics: checkArtifacts(missing), raw, delegated: false };
}
