import type { TaskIdentity, Tool, ToolDefinition } from "@espalier/tool-context";
import { checkShape, excessOf, formatDiagnostic } from "@espalier/trellis-ir";
import { messageOf } from "../../errors.js";
import { hashOf } from "../../hash.js";
import { keyOf } from "../../journal/events.js";
import { toBoundedJson, toJson } from "../../parse.js";
import type { AttemptScope } from "../attempt-scope.js";
import type { RunContext } from "../context.js";
import { storedMessageOf } from "../failure.js";
import { removalWarning } from "../secrets.js";

interface Caller {
  run: RunContext;
  attempt: AttemptScope;
  task: TaskIdentity;
}

function withSortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (typeof value !== "object" || value === null) return value;
  const entries = Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1));
  return Object.fromEntries(entries.map(([key, part]) => [key, withSortedKeys(part)]));
}

/** Journals the intent, acts, then journals the outcome. One that already happened and may not repeat is replayed. */
async function causeEffect(
  { run, attempt, task: { id, iteration } }: Caller,
  call: { tool: ToolDefinition; input: unknown; key: string; act(): Promise<unknown> },
): Promise<unknown> {
  const { tool, input, key } = call;
  const earlier = run.history.effects.get(keyOf({ id, iteration }))?.get(key);
  if (earlier?.output !== undefined && !tool.idempotent) return earlier.output;
  await run.record({ type: "tool.started", id, iteration, key, tool: tool.name, input, idempotent: tool.idempotent });
  const finish = (outcome: object): Promise<void> =>
    run.record({ type: "tool.finished", id, iteration, key, ...outcome });
  const result = await call.act().catch(async (error: unknown) => {
    // A call that was aborted may have got through all the same.
    if (!attempt.signal.aborted) await finish({ error: run.secrets.remove(storedMessageOf(error)) });
    throw error;
  });
  const output = withoutSecrets(run, resultJson(result));
  await finish({ output });
  return output;
}

/** A tool's result goes to a model, as a prompt does. */
function withoutSecrets(run: RunContext, result: unknown): unknown {
  const clean = run.secrets.remove(result);
  // A failed write fails every later one, so it need not be awaited here.
  if (clean !== result) run.record(removalWarning("a tool's result")).catch(() => {});
  return clean;
}

/** The effect has happened by now, so a result that JSON cannot hold must not look like a failure. */
function resultJson(result: unknown): unknown {
  try {
    return toBoundedJson(result, "It");
  } catch (error) {
    return `Done, but its result cannot be shown. ${messageOf(error)}`;
  }
}

function bindTool(tool: ToolDefinition, caller: Caller): Tool {
  const { run, attempt, task } = caller;
  /** For each set of arguments, the ordinals in use. A call that fails frees its own, so its repeat has the same key. */
  const ordinals = new Map<string, Set<number>>();

  async function execute(args: unknown): Promise<unknown> {
    if (attempt.isOver) throw new Error("This task has ended.");
    const excess = excessOf(args);
    if (excess) throw new Error(`The input ${excess}.`);
    const shaped = checkShape(tool.input, args ?? {});
    if (!shaped.ok) throw new Error(shaped.diagnostics.map(formatDiagnostic).join("\n"));
    const input = withSortedKeys(toJson(shaped.json));
    const call = hashOf([run.history.salt, task.id, task.iteration, tool.name, input]);
    const taken = ordinals.get(call) ?? new Set();
    let ordinal = 0;
    while (taken.has(ordinal)) ordinal++;
    ordinals.set(call, taken.add(ordinal));

    const key = hashOf([call, ordinal]);
    const workspace = async (): Promise<string> => (await attempt.lease()).dir;
    const context = { runId: run.runId, task, signal: attempt.signal, idempotencyKey: key, workspace };
    const act = (): Promise<unknown> =>
      run.tracing.withinTool(task, { name: tool.name, key }, async () => tool.execute(shaped.value, context));
    try {
      return tool.sideEffect
        ? await causeEffect(caller, { tool, input, key, act })
        : withoutSecrets(run, toBoundedJson(await act(), "The result"));
    } catch (error) {
      taken.delete(ordinal);
      const message = run.secrets.remove(messageOf(error));
      throw message === messageOf(error) ? error : new Error(message);
    }
  }
  return { description: tool.description, input: tool.input, execute };
}

/** The tools as one attempt's agent gets them. */
export function bindTools(tools: readonly ToolDefinition[], caller: Caller): Record<string, Tool> {
  return Object.fromEntries(tools.map((tool) => [tool.name, bindTool(tool, caller)]));
}
