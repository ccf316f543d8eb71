import { type MemoryPolicy, primerSchema } from "@espalier/memory-core";
import type { Role } from "@espalier/trellis-ir";
import type { Budget, SolveProps, TrellisProps } from "@espalier/trellis-runtime";
import { checksSchema, environmentShape, parseOrRefuse } from "@espalier/trellis-runtime/internal";
import { z } from "zod";
import type { CaseInput } from "../cases/read.js";
import { type Scorer, scorersSchema } from "../scoring/scorer.js";
import { type Strategy, strategies } from "./strategies.js";

/** How an arm differs. `agents`, `limits` and `memory` override the shared ones field by field. */
export interface ArmProps
  extends Omit<TrellisProps, "id" | "prompt" | "agents" | "checks" | "approvePlans" | "budget" | "role">,
    Pick<SolveProps, "ladder" | "rivals"> {
  /** Default: `solve` for an arm with a `ladder` or `rivals`, and otherwise `trellis`. */
  strategy?: Strategy;
  /** The root author of a Trellis, or the one agent that works. Default: `sol`. */
  role?: Role;
  agents?: Partial<TrellisProps["agents"]>;
  /** `true` is the memory of `espalier run`, in a bank that starts empty. */
  memory?: MemoryPolicy | boolean;
  /** Added to every case's prompt. */
  instructions?: string;
}

export interface SharedProps extends ArmProps, Pick<TrellisProps, "checks"> {}

export interface Experiment {
  /** Up to 24 letters, digits, `-` or `_`. It begins the id of every run. */
  name: string;
  /** The settings that all arms share. Each arm takes those that its strategy has. */
  trellis?: SharedProps;
  /** The others are compared with the one named `baseline`, or else with the first. */
  arms: Record<string, ArmProps>;
  /** Inline, or a JSON Lines, CSV or YAML file. Default: those that `espalier experiment mine` has made. */
  cases?: string | readonly CaseInput[];
  /** For the cases that name none. Default: `HEAD`. */
  revision?: string;
  /** Added to each copy of the starting bank. The bank itself stays as it is. */
  memories?: readonly (string | { text: string; tags?: readonly string[] })[];
  scorers?: readonly Scorer[];
  /** Runs even where nothing keeps the agents from reading the cases' answers. The report says so. Default: false. */
  trustAgents?: boolean;
  /** Files and folders outside the project that sealed trials need beside the toolchains, such as `../kit`. */
  readable?: readonly string[];
  /** Default: 3, the fewest that give a learning arm an interval. */
  repetitions?: number;
  /** Decides the order of the cases, unless an arm learns and they have a `time`. Default: 1. */
  seed?: number;
  /** For all trials and judges together. */
  budget?: Pick<Budget, "usd" | "tokens">;
  /** For each trial. Default: a tenth of `budget`, or an even share if that is more. */
  trialBudget?: Budget;
  /** How many tasks run at once, over all trials. A trial holds as many as its run may use. Default: 8. */
  maxConcurrency?: number;
}

const anything = z.unknown().optional();

/** The runtime checks the values, once an arm's are laid over the shared ones. */
const armShape = {
  agents: z.strictObject({ sol: anything, fable: anything, terra: anything, luna: anything }).optional(),
  memory: z.union([z.boolean(), z.looseObject({})], { error: "expected a memory policy, true or false" }).optional(),
  strategy: z.enum(strategies).optional(),
  ladder: anything,
  rivals: anything,
  reviewer: anything,
  instructions: z.string().optional(),
  limits: z.looseObject({}).optional(),
  maxConcurrency: z.int().min(1).max(16).optional(),
  role: anything,
  work: anything,
  acceptance: anything,
  criticalExecutionPolicy: anything,
  allowFailing: anything,
  allowTestChanges: anything,
  review: anything,
  require: anything,
  tests: anything,
  outputs: anything,
};

function propsSchema(shape: z.ZodRawShape): z.ZodType {
  const known = Object.keys(shape).join(", ");
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys" ? `cannot set ${issue.keys.join(", ")}. It may set: ${known}` : undefined,
  });
}

export const nameSchema = (most: number): z.ZodString =>
  z.string().regex(new RegExp(`^[A-Za-z0-9][\\w-]{0,${most - 1}}$`), `use up to ${most} letters, digits, "-" or "_"`);

export const capSchema = environmentShape.budget.unwrap().pick({ usd: true, tokens: true });

const memorySchema = z.union([primerSchema.shape.text, primerSchema.pick({ text: true, tags: true })], {
  error: "expected a text, or { text, tags }",
});

const experimentSchema = z.strictObject({
  name: nameSchema(24),
  trellis: propsSchema({ ...armShape, checks: checksSchema.optional() }).optional(),
  arms: z
    .record(z.string().regex(/\S/).max(60), propsSchema(armShape))
    .refine((arms) => Object.keys(arms).length >= 1 && Object.keys(arms).length <= 12, "expected 1 to 12 arms"),
  cases: z
    .union([z.string().min(1), z.array(z.unknown()).min(1)], { error: "expected a file's path, or some cases" })
    .optional(),
  revision: z.string().min(1).optional(),
  memories: z.array(memorySchema).optional(),
  scorers: scorersSchema.optional(),
  trustAgents: z.boolean().optional(),
  readable: z.array(z.string().min(1)).max(100).optional(),
  repetitions: z.int().min(1).max(1000).optional(),
  seed: z.int().optional(),
  budget: capSchema.optional(),
  trialBudget: environmentShape.budget,
  maxConcurrency: z.int().min(1).optional(),
});

/** Checks the experiment's shape. All else is checked when it runs, before anything is spent. */
export function defineExperiment(experiment: Experiment): Experiment {
  parseOrRefuse(experimentSchema, experiment, { what: "The experiment", code: "invalid_options" });
  return experiment;
}
