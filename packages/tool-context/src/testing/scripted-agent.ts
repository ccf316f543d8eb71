import type { Agent, AgentReply, AgentRequest, Usage } from "../agent.js";
import { AgentError } from "../agent-error.js";

/** A string is the reply's text, an `Error` is thrown, and anything else is the reply's structured `output`. */
export type ScriptStep = string | Error | number | boolean | object | null;

/** One step for every call, an array with one step for each call in turn, or a function that gives the step. */
export type AgentScript = ((request: AgentRequest) => unknown) | readonly ScriptStep[] | ScriptStep;

export interface ScriptedAgentOptions {
  /** Default: `scripted`. */
  id?: string;
  /** Reported with each call, whatever the call's budget. With `usd`, the agent is `priced`. */
  usage?: Usage;
}

export interface ScriptedAgent extends Agent {
  /** Every request, in the order of arrival. */
  calls: AgentRequest[];
}

/** Settles as `work` does, or rejects with the signal's reason as soon as it fires. */
function untilAborted<T>(signal: AbortSignal, work: () => T | Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    signal.addEventListener("abort", abort, { once: true });
    (async () => work())()
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", abort));
  });
}

/** An agent with no model, for tests. To reply with an array, put it in an array of steps or return it from a function. */
export function scriptedAgent(
  script: AgentScript,
  { id = "scripted", usage }: ScriptedAgentOptions = {},
): ScriptedAgent {
  const calls: AgentRequest[] = [];
  let taken = 0;

  function nextStep(request: AgentRequest): unknown {
    if (typeof script === "function") return script(request);
    if (!Array.isArray(script)) return script;
    if (taken < script.length) return script[taken++];
    const message = `${id}: its script has no step left for task "${request.task.id}". It had ${script.length}.`;
    throw new AgentError({ kind: "fatal", code: "script_exhausted", message });
  }

  return {
    id,
    calls,
    priced: usage?.usd !== undefined,
    async generate(request): Promise<AgentReply> {
      calls.push(request);
      request.signal.throwIfAborted();
      const step = await untilAborted(request.signal, () => {
        if (usage) request.onUsage?.({ ...usage });
        request.signal.throwIfAborted();
        return nextStep(request);
      });
      if (step instanceof Error) throw step;
      return {
        ...(typeof step === "string" ? { text: step } : { output: step }),
        ...(usage && { usage: { ...usage } }),
      };
    },
  };
}
