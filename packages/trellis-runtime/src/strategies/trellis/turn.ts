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
import type { Goal } from "../../engine/attempt.js";
import type { Head } from "../../engine/files.js";
import { EspalierError, messageOf } from "../../errors.js";
import type { TaskResult } from "../../journal/events.js";
import { toJson } from "../../parse.js";
import { commitMessage } from "../../verify/commit-message.js";
import { lessonRequest } from "./learning.js";
import { describeTask, type PlacedNode, type TaskPlace, type TrellisRun } from "./node.js";
import { askTool } from "./questions.js";

export interface TurnOptions extends Pick<Goal, "inputs" | "agentNames" | "edits"> {
  place: TaskPlace;
  turn: Turn;
  prompt(briefing: Briefing): string;
}

/** A prompt has room for far less. This keeps an agent's file of gigabytes out of memory. */
const maxPatchBytes = 2 ** 21;

async function briefingFor(trellis: TrellisRun, placed: PlacedNode): Promise<Briefing> {
  const { files, secrets } = trellis.run;
  const patchOf = async (from: string, to: string): Promise<string> => {
    const patch = await (await files.workspace()).patch({ from, to }, { maxBytes: maxPatchBytes });
    return `${secrets.remove(patch.toString())}${patch.length === maxPatchBytes ? "\n[The rest of the patch is left out.]" : ""}`;
  };
  const inputs = await Promise.all(
    placed.inputs.map(async (outcome) => ({
      outcome,
      patch: outcome.change && (await patchOf(outcome.change.base, outcome.change.commit)),
    })),
  );
  return {
    assignment: placed.assignment,
    request: trellis.settings.prompt,
    conventions: await files.conventions(),
    inputs,
    tried: placed.tried,
    failures: placed.parent === undefined ? [] : trellis.failures,
    canAsk: !trellis.strategy,
  };
}

function messageOfChange({ run, settings }: TrellisRun, { assignment }: PlacedNode, title?: string): string {
  const { id, goal, role, work } = assignment;
  return commitMessage(
    run.secrets.remove({ title, goal, request: settings.prompt }),
    `Node ${id}: ${work} by ${role}.`,
  );
}

/** The goal of one call of a node's agent. The task's output is the reply as it was sent, valid or not. */
export function turnGoal(
  trellis: TrellisRun,
  placed: PlacedNode,
  { place, turn, prompt, ...options }: TurnOptions,
): Goal {
  return {
    ...options,
    descriptor: describeTask(trellis, placed, place),
    text: placed.assignment.goal,
    prompt: async (_, recalled) =>
      prompt({
        ...(await briefingFor(trellis, placed)),
        learning: lessonRequest(trellis, placed, { hasMemories: Boolean(recalled?.memories.length) }),
      }),
    schema: schemaFor(turn),
    tools: () => (trellis.strategy ? [] : [askTool(trellis, placed, turn.rules ? "person" : "author")]),
    read: ({ output, text, stopped }) => ({ output: toJson(output ?? text ?? ""), stopped }),
    saveAs: messageOfChange(trellis, placed),
    saveResultAs(result) {
      const reading = options.edits ? readReply(result, turn) : undefined;
      const answer = reading?.ok ? reading.reply.outcome : undefined;
      return answer?.tag === "complete" && answer.title ? messageOfChange(trellis, placed, answer.title) : undefined;
    },
    // Nobody hears of the root's failure but the user, whose resume asks for another try.
    failureIsHandled: placed.parent !== undefined,
  };
}

/** The settlement of a turn that gave no reply. */
export function failedTurn({ error, agent, change }: TaskResult): Settlement | undefined {
  return (
    error && {
      ...runtimeFailure(error.code, error.message),
      agent,
      ...(change && { change: { ...change, merged: false } }),
    }
  );
}

export interface KnownFiles {
  /** The files as the agent left them. */
  head: Head;
  /** Files that exist in saved changes, or that were deleted, and that an answer may also name. */
  alsoKnown: readonly string[];
  /** The worktrees that it saw. Models name files by absolute paths there. */
  dirs: readonly (string | undefined)[];
}

function artifactPath(named: string, dirs: KnownFiles["dirs"]): string {
  const dir = dirs.find((candidate) => candidate && named.startsWith(`${candidate}/`));
  const path = posix.normalize((dir ? named.slice(dir.length + 1) : named).replace(/:\d+(?:[-:]\d+)?$/, ""));
  return path.replace(/(?<=.)\/$/, "");
}

/** The schema of the root's result is the caller's code, so an exception from it is not the runtime's fault. */
function readWithCallersSchema(reply: TaskResult, turn: Turn): Reading {
  try {
    return readReply(reply, turn);
  } catch (cause) {
    if (!turn.result) throw cause;
    throw new EspalierError("invalid_workflow", `The Trellis's outputs.result threw: ${messageOf(cause)}`, { cause });
  }
}

/** Validates a turn's reply, and looks for the artifacts that it names. */
export async function readTurn(
  trellis: TrellisRun,
  reply: TaskResult,
  turn: Turn,
  knownFiles: KnownFiles,
): Promise<Reading> {
  const reading = readWithCallersSchema(reply, turn);
  const answer = reading.ok ? reading.reply.outcome : undefined;
  if (answer?.tag !== "complete" || !answer.artifacts?.length) return reading;

  const { files } = trellis.run;
  const raw = typeof reply.output === "string" ? reply.output : JSON.stringify(reply.output);
  answer.artifacts = answer.artifacts.map((named) => artifactPath(named, knownFiles.dirs));
  const inCommit = await (await files.workspace()).existing(await files.commit(knownFiles.head), answer.artifacts);
  const known = new Set([...inCommit, ...knownFiles.alsoKnown]);
  const missing = answer.artifacts.filter((path) => !known.has(path));
  return missing.length === 0 ? reading : { ok: false, diagnostics: checkArtifacts(missing), raw, delegated: false };
}
