import { redactionMark } from "@espalier/memory-core";
import { type Agent, AgentError, type AgentRequest, type TaskIdentity, type Usage } from "@espalier/tool-context";
import { admitReply, listPaths, type RawReply } from "@espalier/trellis-ir";
import type { Change } from "@espalier/workspace";
import { context } from "@opentelemetry/api";
import * as EffectClock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import { z } from "zod";
import { amountOf } from "../journal/charge.js";
import { keyOf } from "../journal/events.js";
import type { AttemptScope } from "./attempt-scope.js";
import { type Clock, withClock } from "./clock.js";
import type { RunContext } from "./context.js";
import { failureOfCall } from "./failure.js";
import { afterFailure, firstTry, type RetryState, withRetries } from "./retry.js";
import { markNote, removalWarning, Secrets } from "./secrets.js";
import type { AgentCall, AttemptResult, Briefing, TaskOptions } from "./task-spec.js";
import { bindTools } from "./tools/bind.js";
import { effectsSoFar } from "./tools/effects.js";

const count = z.number().nonnegative();
const usageSchema = z.object({
  inputTokens: count.catch(0),
  cachedInputTokens: count.optional().catch(undefined),
  outputTokens: count.catch(0),
  usd: count.optional().catch(undefined),
  incomplete: z.literal(true).optional().catch(undefined),
});

interface Request extends Omit<AgentRequest, "onUsage"> {
  /** Is told each running total of the call. The `last` is the one that came with the reply or the error. */
  onUsage(total: Usage, when: { last: boolean }): void;
}

/** The one place where an agent is called. Its usage and the size of its reply are checked here. */
async function generate(agent: Agent, { budget, onUsage, ...request }: Request): Promise<RawReply> {
  const report = (total: unknown, last: boolean): void => {
    const usage = usageSchema.safeParse(total).data;
    if (usage) onUsage(usage, { last });
  };
  try {
    const reply = await agent.generate({
      ...request,
      ...(budget && { budget: { ...budget } }),
      onUsage: (total) => report(total, false),
    });
    const { output, text, stopped, usage } = reply ?? {};
    report(usage, true);
    return admitReply({ output, text: typeof text === "string" ? text : undefined, stopped });
  } catch (error) {
    if (AgentError.is(error)) report(error.usage, true);
    throw error;
  }
}

function wordOfEdits({ files }: Change): string {
  const paths = listPaths(files.map(({ path }) => JSON.stringify(path)));
  return `An earlier attempt at this has left its edits in place. They are in ${paths}, and git shows them as committed. They may be unfinished, and they count as part of your change.`;
}

function wordOfRepositories(repositories: readonly string[]): string {
  const paths = listPaths(repositories.map((path) => JSON.stringify(path)));
  return `These folders are submodules or nested repositories: ${paths}. A change that edits a file in one cannot be merged. If the work needs such an edit, say which, and that it needs a run started in that folder.`;
}

/** The whole prompt of a task's next attempt, with what memory recalls for the task. */
export async function briefingFor(
  run: RunContext,
  { descriptor, call, head }: Pick<TaskOptions, "descriptor" | "head"> & { call: AgentCall },
  { failures, unfinished }: RetryState,
): Promise<Briefing> {
  run.secrets.addKeysOf(call.chain);
  const earlier = run.history.recalled.get(keyOf(descriptor));
  const recalled = earlier ?? (await run.memory.recallFor(descriptor, { goal: call.goal, head }));
  const repositories = call.edits || descriptor.meta.trellis ? await run.files.repositories() : [];
  const parts = [
    recalled?.block,
    await call.prompt(failures.at(-1), recalled),
    run.started.note && `The user adds: ${run.started.note}`,
    repositories.length > 0 && wordOfRepositories(repositories),
    unfinished?.change && wordOfEdits(unfinished.change),
    effectsSoFar(run.history, descriptor),
  ];
  const written = parts.filter(Boolean).join("\n\n");
  const clean = run.secrets.remove(written);
  if (clean !== written) await run.record(removalWarning("a prompt"));
  const prompt = clean.includes(redactionMark) ? `${clean}\n\n${markNote}` : clean;
  return { prompt, recalled: earlier ? undefined : recalled };
}

/** What a call has used before its agent has said anything. Undefined unless the agent holds a budget. */
export function usageAtStart({ sandbox }: RunContext, agent: Agent | undefined): Usage | undefined {
  if (!agent?.enforcement?.({ sandbox }).enforced.includes("budget")) return undefined;
  return { inputTokens: 0, outputTokens: 0, usd: agent.priced ? 0 : undefined };
}

/** Makes the call of one attempt at an agent task, and reads the reply. */
export async function callAgent(run: RunContext, attempt: AttemptScope, call: AgentCall): Promise<AttemptResult> {
  const { descriptor, head, prompt = "", reserved } = attempt.options;
  const agent = attempt.options.agent as Agent;
  await run.preflight.call(agent, { measures: run.ledger.measuresFor(descriptor), record: run.record });
  const { id, iteration, meta } = descriptor;
  // A copy, since the runtime goes on trusting its own.
  const task = { runId: run.runId, id, iteration, attempt: attempt.number, meta: structuredClone(meta) };
  const tools = [...(call.tools?.() ?? []), ...run.memory.toolsFor(descriptor, { edits: call.edits, head })];
  const confined = agent.confinesCommands && !call.toolsReadFiles;
  const request: Request = {
    prompt,
    schema: call.schema,
    tools: bindTools(tools, { run, attempt, task }),
    task,
    workspace: async () => (await attempt.lease({ confined })).dir,
    workspaceRoot: async () => (await attempt.lease({ confined })).root,
    signal: attempt.signal,
    edits: call.edits,
    sandbox: run.sandbox,
    // Only a lenient budget in USD lets an agent without a price get this far.
    budget: reserved?.usd && agent.priced === false ? { tokens: reserved.tokens } : reserved,
    processTag: run.started.processTag,
    onProgress: (text) => attempt.progress(text),
    onUsage: (total, { last }) => attempt.spent(total, { record: !last }),
  };
  const reply = await context.with(run.tracing.contextOfCall(descriptor), () => generate(agent, request));
  const clean = run.secrets.remove(reply);
  if (clean !== reply) await run.record(removalWarning("an agent's reply"));
  return call.read(clean);
}

/**
 * Calls an agent outside any run, and rejects with the agent's last error. A transient failure is retried as in a run,
 * but only while the call has cost nothing, so that the request's `budget` holds for all the tries together.
 */
export async function callWithRetries(
  agent: Agent,
  request: Omit<AgentRequest, "task"> & { task: Omit<TaskIdentity, "attempt"> },
  { clock }: { clock?: Clock } = {},
): Promise<RawReply> {
  const secrets = new Secrets();
  secrets.addKeysOf([agent]);
  const prompt = secrets.remove(request.prompt);
  let paid = false;
  const onUsage = (total: Usage): void => {
    paid ||= Object.values(amountOf(total)).some((amount) => amount > 0);
    request.onUsage?.(total);
  };
  const tryOnce = Effect.fnUntraced(function* (state: RetryState) {
    const task = { ...request.task, attempt: state.failures.length + 1 };
    const calling = Effect.tryPromise({
      try: () => generate(agent, { ...request, prompt, task, onUsage }),
      catch: (thrown) => thrown,
    });
    // The agent has the signal too, and is given the time to end its processes.
    const outcome = yield* Effect.result(Effect.uninterruptible(calling));
    if (Result.isSuccess(outcome)) return secrets.remove(outcome.success);
    const failure = failureOfCall(outcome.failure, yield* EffectClock.currentTimeMillis);
    const decision = afterFailure(state, { failure }, { agents: 1 });
    const again = decision.action === "retry" && failure.kind === "transient" && !paid;
    return yield* again ? Effect.fail(decision) : Effect.die(outcome.failure);
  });
  const { signal } = request;
  signal.throwIfAborted();
  return Effect.runPromise(withClock(withRetries(firstTry, tryOnce), clock), { signal }).catch((error: unknown) => {
    throw signal.aborted ? signal.reason : error;
  });
}
