// The edits that earlier owners of a run left for a task which has no result yet.

import { hashOf } from "../hash.js";
import { type AttemptRecord, keyOf } from "../journal/events.js";
import type { RunContext } from "./context.js";
import type { EarlierAttempt } from "./history.js";
import { editsAfter, type RetryPolicy } from "./retry.js";
import type { TaskSpec } from "./task-spec.js";

/** Equal for two attempts whose agents were given the same task. Undefined for a task that saves no agent's edits. */
export function taskHashOf({ descriptor, call, inputs, saveAs }: TaskSpec): string | undefined {
  return call && saveAs ? hashOf([keyOf(descriptor), call.goal, call.edits, inputs], 16) : undefined;
}

/** The name under which the private repository keeps an attempt's edits. */
export const attemptName = (taskHash: string, attempt: number): string => `${taskHash}-${attempt}`;

/** The agents whose edits a change holds, after `agent` has worked on the edits of `before`. */
export function editorsOf(
  { commit }: { commit: string },
  { before, agent }: { before: AttemptRecord | undefined; agent: string | undefined },
): string[] {
  const earlier = before?.editors ?? [];
  return agent === undefined || commit === before?.change?.commit ? earlier : [...new Set([...earlier, agent])];
}

/** What an attempt left in the private repository or in its worktree, although the journal never heard of it. */
async function findUnrecorded(
  { runId, files }: RunContext,
  { taskHash, attempt, agent }: EarlierAttempt,
  before: AttemptRecord | undefined,
): Promise<AttemptRecord | undefined> {
  if (!taskHash) return undefined;
  const change = await (await files.workspace()).findAttempt({ runId, name: attemptName(taskHash, attempt) });
  if (!change) return undefined;
  return { worktree: { base: change.base, dir: "" }, change, editors: editorsOf(change, { before, agent }) };
}

/** Edits are carried only to the same task, and onto the commit that they were made on. */
export async function carriedEdits(
  run: RunContext,
  spec: TaskSpec,
  policy: RetryPolicy,
): Promise<AttemptRecord | undefined> {
  const [taskHash, base] = [taskHashOf(spec), spec.head ?? run.files.start];
  if (!taskHash || !base) return undefined;
  let edits: AttemptRecord | undefined;
  for (const earlier of run.history.earlierAttempts.get(keyOf(spec.descriptor)) ?? []) {
    const { end } = earlier;
    const code = end?.error?.code;
    // Release 0.1 stored no hash, and carried edits over a resume when a budget had cut them off.
    if (earlier.taskHash ? earlier.taskHash !== taskHash : code !== "budget_exhausted") continue;
    const record = end?.worktree ? end : policy.edits ? await findUnrecorded(run, earlier, edits) : undefined;
    if (record?.worktree?.base === base) edits = editsAfter(edits, { code, record }, policy);
  }
  return edits;
}
