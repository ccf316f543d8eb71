import type { ZodType } from "zod";

/** What one call consumed. */
export interface Usage {
  /** Input tokens that the provider did not read from its cache. */
  inputTokens: number;
  /** Input tokens read from the provider's cache. They are not part of `inputTokens`. */
  cachedInputTokens?: number;
  outputTokens: number;
  /** Absent when the price is unknown. Never a guess. */
  usd?: number;
  /** Set when the provider gave no final figures for some request, so that it may bill more than this. */
  incomplete?: true;
}

/** Input, cached input and output together, which is how budgets and reports count tokens. */
export function totalTokens(usage: Usage | undefined): number {
  return usage ? usage.inputTokens + (usage.cachedInputTokens ?? 0) + usage.outputTokens : 0;
}

/** The most that one call may spend. An absent field is no limit. */
export interface CallBudget {
  /** Input, cached input and output together. */
  tokens?: number;
  /** Only an agent that is `priced` can keep to it. */
  usd?: number;
}

/**
 * - `writes`: commands and file tools change nothing outside the worktree and a private temporary folder.
 * - `credentials`: they cannot read the user's credential files, the checkout or the state folder.
 * - `network`: commands have no network.
 * - `secrets`: commands cannot get at keys in the environment, or at the token of the task's tools.
 * - `spawning`: the model has no tool that starts other agents.
 * - `budget`: a call ends at its `budget`, within the overshoot that the agent documents.
 */
export type Guarantee = "writes" | "credentials" | "network" | "secrets" | "spawning" | "budget";

/** A guarantee in neither list is one that the setting does not ask for, such as `network` when it is allowed. */
export interface Enforcement {
  /** What confines the agent, for people to read. */
  by: string;
  /** These hold whatever the model does. */
  enforced: Guarantee[];
  /** These rest on the model or the program behaving well. */
  advisory: Guarantee[];
}

/** A function that the runtime offers to an agent, beside the agent's own file and shell tools. */
export interface Tool {
  description: string;
  input: ZodType;
  execute(args: unknown): Promise<unknown>;
}

/** How commands are confined. `false` runs them with all of the user's rights. */
export type SandboxSetting =
  | false
  | {
      network: boolean;
      /** TCP ports of the host's loopback interface that answer although `network` is false. No other port does. */
      ports?: readonly number[];
      /** The names of variables that commands get although they look secret. */
      env?: readonly string[];
    };

export interface TaskIdentity {
  runId: string;
  id: string;
  iteration: number;
  /** From 1. It keeps counting across resumes. */
  attempt: number;
  meta: Record<string, unknown>;
}

/** One call. The runtime sets every field; the optional ones have defaults for callers of their own. */
export interface AgentRequest {
  prompt: string;
  /** The shape of the reply. The runtime validates the reply itself, whatever the agent does with this. */
  schema: ZodType;
  tools: Record<string, Tool>;
  task: TaskIdentity;
  /** The folder to work in. The first call leases this task's worktree; later calls give the same folder. */
  workspace(): Promise<string>;
  /** The top of that worktree, which is above `workspace()` when the run began in a subfolder. Default: the same. */
  workspaceRoot?(): Promise<string>;
  /** Fires on a timeout or when the run stops. End every child process, then reject. */
  signal: AbortSignal;
  /** Whether the task is meant to change files. When false, offer no editing tool. Default: true. */
  edits?: boolean;
  /** Default: confined, with no network. */
  sandbox?: SandboxSetting;
  /** When it runs out, throw a `fatal` `AgentError` with the code `budget_exhausted` and the usage so far. */
  budget?: CallBudget;
  /** Pass it to `runProcess` as `tag`, so that a resume can end what a killed owner left running. */
  processTag?: string;
  /** One short line about what the agent is doing, such as a tool call. */
  onProgress?(text: string): void;
  /** The running total of this call, not an increment. It keeps the spend of a call that never returns on record. */
  onUsage?(total: Usage): void;
}

export interface AgentReply {
  /** The structured reply, where the provider gave one. It outranks `text`. */
  output?: unknown;
  /** The model's last message, whole. The runtime looks for the JSON in it. */
  text?: string;
  /** Set when the provider says that the reply hit its token limit, or that the model refused. */
  stopped?: "cut_off" | "refused";
  usage?: Usage;
}

export interface Agent {
  /** The adapter and the model. Two roles with one id are not independent. */
  id: string;
  generate(request: AgentRequest): Promise<AgentReply>;
  /** True when calls lease a worktree. A run that cannot give one is then refused before it spends. */
  usesWorkspace?: boolean;
  /**
   * True when it reaches the worktree's ignored files only through `runConfined`, `runInView` or `viewOf`. They are then
   * mounted for its commands, which is faster than copying them to `workspace()`.
   */
  confinesCommands?: boolean;
  /** True when its usage always has `usd`. With false, a USD budget is refused before the run starts. */
  priced?: boolean;
  /** Its price in USD for a million tokens, if it knows one. Only forecasts use it: a call's cost is what the call reports. */
  rates?(): Record<"input" | "cachedInput" | "output", number> | undefined;
  /** False when it reports no usage at all. Default: true. */
  metered?: boolean;
  /** The settings that it was given, by name, such as `{ apiKey }`. A run removes the secrets among them from all text. */
  credentials?(): Record<string, string | undefined>;
  /** What holds for its calls under this setting. It does no I/O. */
  enforcement?(options: { sandbox: SandboxSetting }): Enforcement;
  /** Rejects, with the cause and the fix, when no call could work here. It runs before a run spends and is free. */
  preflight?(options: { sandbox: SandboxSetting }): Promise<void>;
}
