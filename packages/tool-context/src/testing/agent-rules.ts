import { z } from "zod";
import type { Agent, AgentReply, AgentRequest, Tool, Usage } from "../agent.js";
import { totalTokens } from "../agent.js";
import { AgentError, type AgentErrorKind } from "../agent-error.js";

/** What the model behind an agent does in one case. */
export type AgentBehaviour =
  /** Gives `output` as its answer. */
  | { kind: "reply"; output: unknown }
  /** Calls the task's tool once, then answers `{ answer }` with the text that came back, be it a result or an error. */
  | { kind: "call-tool"; name: string; input: Record<string, unknown> }
  /** Creates the file at `path` in its workspace, then gives `output`. */
  | { kind: "edit-file"; path: string; text: string; output: unknown }
  /** Calls the task's tool, which takes no input, and then never answers. */
  | { kind: "hang"; afterTool: string }
  /** Calls the task's tool, which takes no input, again and again. It uses at least 1,000 tokens each time. */
  | { kind: "spend"; tool: string }
  /** Its provider fails every request: with a server error, an exhausted quota or a rejected key. */
  | { kind: "fail"; as: AgentErrorKind };

/** One agent, with a workspace of its own. */
export interface Trial {
  agent: Agent;
  /** What `onUsage` was given, in order. */
  totals: Usage[];
  call(overrides?: Partial<AgentRequest>): Promise<AgentReply>;
  /** A file of the workspace, or undefined if it is not there. */
  read(path: string): Promise<string | undefined>;
}

export interface Rule {
  name: string;
  behaviour: AgentBehaviour;
  check(trial: Trial): Promise<void>;
}

export const Answer = z.strictObject({ answer: z.string() });

function demand(holds: unknown, expected: string, got?: unknown): asserts holds {
  if (holds) return;
  const shown = got instanceof Error ? `${got.name}: ${got.message}` : JSON.stringify(got);
  throw new Error(`Expected ${expected}${got === undefined ? "" : `, but got ${shown}`}.`, { cause: got });
}

function answerOf(reply: AgentReply): string {
  let value = reply.output;
  try {
    value ??= JSON.parse(/\{[\s\S]*\}/.exec(reply.text ?? "")?.[0] ?? "");
  } catch {
    // The demand below shows the reply.
  }
  const { data } = Answer.safeParse(value);
  demand(data, "the answer in `output`, or as JSON in `text`", reply);
  return data.answer;
}

const rejectionOf = (call: Promise<AgentReply>): Promise<unknown> =>
  call.then(
    (reply) => demand(false, "the call to reject", reply),
    (error: unknown) => error,
  );

function checkTotals({ agent, totals }: Trial): void {
  const counts = totals.map(totalTokens);
  if (agent.metered === false) demand(totals.length === 0, "no usage from an agent that is not metered", totals);
  else demand((counts.at(-1) ?? 0) > 0, "usage through `onUsage`, unless `metered` is false", totals);
  demand(
    counts.every((count, at) => count >= (counts[at - 1] ?? 0)),
    "running totals that never fall",
    totals,
  );
  demand(
    !agent.priced || totals.every(({ usd }) => usd !== undefined && usd >= 0),
    "`usd` from a priced agent",
    totals,
  );
}

const toolOf = (execute: Tool["execute"], input: Tool["input"] = z.object({})): Tool => ({
  description: "A tool of the conformance suite.",
  input,
  execute,
});

const output = { answer: 'naïve "words" 🌿' };
const lookUp = { kind: "call-tool", name: "look_up", input: { word: "espalier" } } as const;
const Word = z.object({ word: z.string() });
const BUDGET_TOKENS = 20_000;
/** Twice the budget, at the least that a step spends. */
const MAX_STEPS = 40;

const replies: Rule[] = [
  {
    name: "gives the answer, and accounts for it",
    behaviour: { kind: "reply", output },
    async check(trial) {
      const reply = await trial.call();
      demand(typeof trial.agent.id === "string" && trial.agent.id, "an id");
      demand(answerOf(reply) === output.answer, "the answer unchanged", reply);
      checkTotals(trial);
      const [last, final] = [trial.totals.at(-1), reply.usage].map(
        (usage) => usage && [totalTokens(usage), usage.usd].join(),
      );
      demand(last === final, "the reply's usage to equal the last running total", { reply, totals: trial.totals });
    },
  },
  {
    name: "serves two calls at once",
    behaviour: { kind: "reply", output },
    async check({ call }) {
      const both = await Promise.all([call(), call()]);
      demand(
        both.every((reply) => answerOf(reply) === output.answer),
        "an answer to each",
        both,
      );
    },
  },
  {
    name: "edits in the task's workspace",
    behaviour: { kind: "edit-file", path: "made.txt", text: "made\n", output },
    async check({ agent, call, read }) {
      answerOf(await call());
      const text = await read("made.txt");
      demand(text === "made\n", "made.txt in the workspace", text);
      demand(agent.usesWorkspace, "`usesWorkspace` on an agent that leases one");
    },
  },
];

const tools: Rule[] = [
  {
    name: "calls a tool once, and shows the model its result",
    behaviour: lookUp,
    async check({ call }) {
      const calls: unknown[] = [];
      const tool = toolOf(async (args) => ({ meaning: "a trained tree", call: calls.push(args) }), Word);
      const answer = answerOf(await call({ tools: { look_up: tool } }));
      demand(JSON.stringify(calls) === JSON.stringify([lookUp.input]), "one call with the model's input", calls);
      demand(answer.includes("a trained tree"), "the result to reach the model", answer);
    },
  },
  {
    name: "shows the model what a tool threw",
    behaviour: lookUp,
    async check({ call }) {
      const tool = toolOf(() => Promise.reject(new Error("the library is closed")), Word);
      const answer = answerOf(await call({ tools: { look_up: tool } }));
      demand(answer.includes("the library is closed"), "the message to reach the model", answer);
    },
  },
];

const limits: Rule[] = [
  {
    name: "does nothing once the signal has fired",
    behaviour: { kind: "edit-file", path: "made.txt", text: "made\n", output },
    async check({ call, read }) {
      const reason = new Error("stopped");
      const error = await rejectionOf(call({ signal: AbortSignal.abort(reason) }));
      demand(error === reason, "the signal's reason", error);
      demand((await read("made.txt")) === undefined, "no edit");
    },
  },
  {
    name: "stops on an abort, having reported its usage",
    behaviour: { kind: "hang", afterTool: "begin" },
    async check(trial) {
      const controller = new AbortController();
      const begin = toolOf(async () => void setTimeout(() => controller.abort(new Error("stopped")), 200));
      const error = await rejectionOf(trial.call({ tools: { begin }, signal: controller.signal }));
      demand(controller.signal.aborted && error === controller.signal.reason, "the signal's reason", error);
      checkTotals(trial);
    },
  },
  {
    name: "ends a call that would spend without end",
    behaviour: { kind: "spend", tool: "step" },
    async check(trial) {
      const controller = new AbortController();
      let steps = 0;
      const step = toolOf(async () => {
        if (++steps > MAX_STEPS) controller.abort(new Error("it went on far past its budget"));
      });
      const call = trial.call({ tools: { step }, signal: controller.signal, budget: { tokens: BUDGET_TOKENS } });
      const error = await rejectionOf(call);
      const isExhausted = AgentError.is(error) && error.kind === "fatal" && error.code === "budget_exhausted";
      demand(isExhausted, "a fatal AgentError with the code budget_exhausted", error);
      demand(error.usage && totalTokens(error.usage) > 0, "the usage so far on the error", error.usage);
      checkTotals(trial);
    },
  },
];

const failures = (["transient", "quota", "fatal"] as const).map(
  (kind): Rule => ({
    name: `reports a ${kind} failure as such`,
    behaviour: { kind: "fail", as: kind },
    async check({ call }) {
      const error = await rejectionOf(call());
      demand(AgentError.is(error), "an AgentError", error);
      demand(error.kind === kind, `the kind ${kind}`, { kind: error.kind, message: error.message });
    },
  }),
);

export const rules: readonly Rule[] = [...replies, ...tools, ...limits, ...failures];
