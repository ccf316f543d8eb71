import type { Agent, CallBudget, SandboxSetting, Usage } from "@espalier/tool-context";
import { roles, workKinds } from "@espalier/trellis-ir";
import type { RunReport, TaskDescriptor, TaskView, TrellisMeta } from "@espalier/trellis-runtime";
import { parseOrRefuse } from "@espalier/trellis-runtime/internal";
import { z } from "zod";
import type { Case } from "../cases/read.js";
import { firstRepeat } from "../common.js";

/** What a scorer sees. Nothing that it does reaches an agent, a memory or the run's result. */
export interface ScorerContext extends RunReport {
  /** Of the task being scored. For a run, that of its last task, which in a Trellis is the final one. */
  descriptor: TaskDescriptor | undefined;
  /** Absent when the run is being scored. */
  task?: TaskView;
  /** Of the task or the run. */
  output: unknown;
  /** In an experiment. */
  case?: Case;
  /** A worktree with the files as the task or the run left them. It is leased on the first call. */
  workspace(): Promise<string>;
  /** What the task or the run changed, as a unified diff. */
  diff(): Promise<string>;
  /** Fires on a timeout or when the scoring stops. */
  signal: AbortSignal;
  /** The rest is for scorers that run commands or call a model. */
  workspaceRoot(): Promise<string>;
  /** The folder that relative paths in the scorer's options start from. */
  dir: string;
  sandbox: SandboxSetting;
  processTag?: string;
  budget?: CallBudget;
  /** The running total of what this scoring has used. */
  onUsage(total: Usage): void;
}

/** True is 1 and false is 0. Null says that there is no score. */
export type ScorerResult = number | boolean | null | { score: number | boolean; detail?: string };

export interface ScorerOptions {
  name: string;
  /** Score each of these agent tasks instead of the run: all of them, those that match, or those that a function picks. */
  tasks?: true | Partial<Pick<TrellisMeta, "role" | "work">> | ((descriptor: TaskDescriptor) => boolean);
  /** A trial succeeds only if each of its scores is at least this. Default: false, which only records the score. */
  passAt?: number | false;
  /** After it the score is missing. Default: the run's, which is 30 minutes. */
  timeoutMs?: number;
}

export interface Scorer extends ScorerOptions {
  /** If it throws, the score is missing. */
  score(context: ScorerContext): ScorerResult | Promise<ScorerResult>;
  /** The model that it calls. Its scores are then called model-labelled, and its spend counts. */
  agent?: Agent;
  /** Set by a scorer that lays hidden files over the worktree, with its own if it has any. */
  overlay?: { hidden?: string };
  /** Set by a built-in scorer that only some cases have. */
  serves?(one: Case): boolean;
  /** What decides its scores beside the text of `score`. A resume notices when it changes. */
  version?: string;
}

export interface Score {
  runId: string;
  scorer: string;
  /** The task, as `iteration:id`. Absent for a score of the run. */
  task?: string;
  /** Null when it is missing. */
  value: number | null;
  /** What the scorer said, or why the score is missing. */
  detail?: string;
}

/** What the journal keeps of a scorer. */
export interface ScorerInfo {
  name: string;
  of: "run" | "tasks";
  passAt: number | null;
  /** The id of the agent that gave the scores, if a model did. */
  modelLabelledBy: string | null;
  fingerprint: string;
}

/** How many characters of a `detail` are kept. */
export const maxDetailLength = 2000;

export const aFunction = z.custom((value) => typeof value === "function", { error: "expected a function" });

export const anAgent = z.custom((agent) => typeof Object(agent).generate === "function", "expected one agent");

export const scorerOptionsSchema = z.strictObject({
  name: z.string().regex(/\S/).max(60),
  tasks: z
    .union(
      [
        z.literal(true),
        aFunction,
        z.strictObject({ role: z.enum(roles).optional(), work: z.enum(workKinds).optional() }),
      ],
      { error: "expected true, { role, work } or a function" },
    )
    .optional(),
  passAt: z.union([z.number(), z.literal(false)]).optional(),
  timeoutMs: z
    .int()
    .min(1)
    .max(2 ** 31 - 1)
    .optional(),
});

const scorerSchema = scorerOptionsSchema.extend({
  score: aFunction,
  agent: anAgent.optional(),
  overlay: z.strictObject({ hidden: z.string().optional() }).optional(),
  version: z.string().optional(),
});

export const scorersSchema = z
  .array(scorerSchema)
  .max(20)
  .refine((scorers) => firstRepeat(scorers.map(({ name }) => name)) === undefined, "two scorers have one name");

/** A scorer that is a function of your own. */
export function defineScorer(scorer: Scorer): Scorer {
  parseOrRefuse(scorerSchema, scorer, { what: "The scorer", code: "invalid_options" });
  return scorer;
}
