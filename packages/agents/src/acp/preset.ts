// An agent whose own tools can be turned off. It runs in an empty folder, where it finds no settings of the repository,
// and reaches the worktree only through Espalier's tools, which it calls over MCP.

import type { Agent, AgentReply, AgentRequest } from "@espalier/tool-context";
import { requireBudget } from "../budget.js";
import { type Cli, type Scratch, withScratch } from "../cli/run.js";
import { modelEnforcement, OWN_SANDBOX } from "../enforcement.js";
import { fromProcessError, verdicts } from "../failures.js";
import type { ModelSecrets } from "../http/commands.js";
import { MAX_RESULT } from "../http/files.js";
import { createToolbox, type Toolbox } from "../http/tools.js";
import { type Environment, environment, text } from "../options.js";
import { type Price, priceSchema, usualRates } from "../price.js";
import { requireProgram } from "../programs.js";
import { requireSandbox } from "../request.js";
import { type ServedTools, withServedToolbox } from "../tools/serve.js";
import { TASK_ENDED, type ToolResult } from "../tools/task-tools.js";
import type { Problem } from "./failures.js";
import type { Update } from "./messages.js";
import type { Meter } from "./meter.js";
import { type TurnTerms, takeTurn } from "./turn.js";

export interface PresetOptions {
  /** Default: the agent's usual name, on PATH. */
  command?: string;
  /** Added to this process's environment. Undefined unsets a variable. */
  env?: Environment;
  /** Default: the list price, at a provider that the list knows. With neither, usage has no `usd`. */
  price?: Price;
}

export const presetShape = {
  model: text.optional(),
  command: text.optional(),
  env: environment.optional(),
  price: priceSchema.optional(),
};

/** It replaces the agent's own, which teaches tools that are not there. */
export const SYSTEM_PROMPT = `You are a coding agent, and you work alone on one task in a software project.
You reach the project only through your tools: read, list, search and shell, and edit and write if the task may change files. Each has a prefix.
Any working directory that you are told of is an empty folder, and not the project. Give paths relative to the project's folder, which is where the shell starts.
Read the code before you change it, follow its conventions, and check your work by running it.
Nobody reads your messages until you end, so do not wait for a reply. End with the answer, in the form that the task asks for.`;

export interface PresetMeter extends Meter {
  /** Runs one tool call. An agent that has its result sends the next request, so a meter may hold that back. */
  aroundTool(run: () => Promise<ToolResult>): Promise<ToolResult>;
}

export interface Setting {
  request: AgentRequest;
  scratch: Scratch;
  tools: ServedTools;
}

export interface Start extends Cli {
  args: string[];
  session?: Omit<TurnTerms["session"], "cwd" | "permits">;
  meter: PresetMeter;
  /** Looks for a failure in a line of output that is no message. */
  problemInLine?(line: string): Problem | undefined;
}

export interface Preset {
  id: string;
  loginFix: string;
  /** A key that the agent adds to the input of every tool, and passes on. */
  addedInput?: string;
  /** It throws if the user's settings cannot be read, as do the next two. */
  price(): Price | undefined;
  secrets(): ModelSecrets;
  /** Rejects if the agent is missing or not logged in. */
  preflight(): Promise<void>;
  /** Sets the agent up in `scratch`, for as long as `use` runs. Its working folder is `scratch.temp`. */
  start(setting: Setting, use: (start: Start) => Promise<AgentReply>): Promise<AgentReply>;
}

/** Runs one call at a time, as the file tools require. A failure that is not the model's fires `fail`. */
function oneAtATime(
  toolbox: Toolbox,
  { signal, fail }: { signal: AbortSignal; fail(error: unknown): void },
): Toolbox & { idle(): Promise<unknown> } {
  let last: Promise<unknown> = Promise.resolve();
  return {
    declarations: toolbox.declarations,
    idle: () => last,
    run(name, input) {
      const result = last
        .then(() => (signal.aborted ? TASK_ENDED : toolbox.run(name, input)))
        .catch((error: unknown) => {
          fail(error);
          return TASK_ENDED;
        });
      last = result;
      return result;
    },
  };
}

function problemIn({ sessionUpdate, kind = "other", status }: Update, tools: ServedTools): Problem | undefined {
  if (kind === "other" || status !== "completed") {
    const lacksTools = /^(agent_|tool_call)/.test(sessionUpdate) && !tools.wasListed();
    return lacksTools ? { verdict: verdicts.toolsUnavailable, detail: "it did not load Espalier's tools." } : undefined;
  }
  const detail = `it ran a tool of its own (${kind}), outside the sandbox. Check whether an administrator's settings turn its tools on.`;
  return { verdict: verdicts.setup, detail };
}

async function call(preset: Preset, given: AgentRequest): Promise<AgentReply> {
  const ended = new AbortController();
  const request = { ...given, signal: AbortSignal.any([given.signal, ended.signal]) };
  let meter: PresetMeter | undefined;
  const toolbox = oneAtATime(createToolbox(request, preset.secrets()), {
    signal: request.signal,
    fail: (error) => ended.abort(fromProcessError(error, { agent: preset.id, usage: meter?.usage() })),
  });
  const run: Toolbox["run"] = (name, input) => {
    const own = Object.entries(input as object).filter(([key]) => key !== preset.addedInput);
    return (meter as PresetMeter).aroundTool(() => toolbox.run(name, Object.fromEntries(own)));
  };
  const converse = (start: Start, { scratch, tools }: Setting): Promise<AgentReply> => {
    const { command, args, env, session } = start;
    meter = start.meter;
    return takeTurn(request, {
      launch: { agent: preset.id, command, args, env: { ...env, PWD: scratch.temp }, cwd: scratch.temp },
      // Espalier's tools are allowed in the agent's settings, so it can only be asking for another.
      session: { ...session, cwd: scratch.temp, permits: () => false },
      meter,
      loginFix: preset.loginFix,
      problemIn: (said) => (typeof said === "string" ? start.problemInLine?.(said) : problemIn(said, tools)),
    });
  };
  try {
    return await withServedToolbox({ declarations: toolbox.declarations, run }, MAX_RESULT, (tools) =>
      withScratch((scratch) => {
        const setting = { request, scratch, tools };
        return preset.start(setting, (start) => converse(start, setting));
      }),
    );
  } finally {
    ended.abort();
    await toolbox.idle();
  }
}

/** Undefined when the user's settings cannot be read. The preflight then says why. */
export function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

export function presetAgent(preset: Preset, options: PresetOptions): Agent {
  const { id } = preset;
  return {
    id,
    usesWorkspace: true,
    confinesCommands: true,
    get priced() {
      return ifReadable(() => preset.price() !== undefined);
    },
    rates: () => usualRates(ifReadable(preset.price)),
    credentials: () => ({
      ...Object.fromEntries((ifReadable(preset.secrets)?.keys ?? []).map((key, at) => [`API_KEY_${at}`, key])),
      ...options.env,
    }),
    enforcement: ({ sandbox }) => modelEnforcement(OWN_SANDBOX, sandbox),
    async preflight({ sandbox }) {
      await preset.preflight();
      requireProgram("git", { env: process.env, fix: "Install git, which the search tool runs." });
      await requireSandbox(sandbox);
    },
    async generate(request) {
      request.signal.throwIfAborted();
      requireBudget(request, { id, priced: preset.price() !== undefined, priceFix: 'Give it a "price".' });
      return call(preset, request);
    },
  };
}
