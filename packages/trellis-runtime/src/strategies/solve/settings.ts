import type { Agent } from "@espalier/tool-context";
import { type Role, roles } from "@espalier/trellis-ir";
import { z } from "zod";
import { type Enclosing, keyIn } from "../../engine/branch-state.js";
import { parseOrRefuse } from "../../parse.js";
import { type AgentChain, agentChainSchema, idSchema, textSchema } from "../../schemas.js";
import { authorlessRoot, type ProofRoot } from "../../verify/tasks.js";
import { checksSchema, type ProofOptions, proofOptionsShape } from "../../verify/terms.js";
import { type TrellisProps, type TrellisSettings, trellisSettings } from "../trellis/settings.js";

/** One worker of that role, or with `plan` a Trellis. */
export type Rung = "luna" | "terra" | "plan";

export interface SolveProps
  extends ProofOptions,
    Pick<TrellisProps, "reviewer" | "approvePlans" | "criticalExecutionPolicy"> {
  /** Default: `solve`. */
  id?: string;
  /** The request, in the user's own words. */
  prompt: string;
  /** One is enough: a role that is not given falls back to one that is. */
  agents: Partial<Record<Role, AgentChain>>;
  checks: NonNullable<ProofOptions["checks"]>;
  /** Who tries, in order, until a change is proven. `plan` can only come last. Default: `["terra", "plan"]`. */
  ladder?: readonly Rung[];
  /** How many workers try at once on the first rung, from 1 to 8. Default: 1. */
  rivals?: number;
}

const fallbacks: Record<Role, Role[]> = {
  sol: ["sol", "fable", "terra", "luna"],
  fable: ["fable", "sol", "terra", "luna"],
  terra: ["terra", "fable", "sol", "luna"],
  luna: ["luna", "terra", "fable", "sol"],
};

/** Gives every role an agent: its own, or that of the nearest role that has one. */
export const castSchema = z
  .strictObject(Object.fromEntries(roles.map((role) => [role, agentChainSchema.optional()])))
  .refine((given) => roles.some((role) => given[role]), `expected an agent for at least one of ${roles.join(", ")}`)
  .transform((given) => {
    const cast = roles.map((role) => [role, fallbacks[role].map((other) => given[other]).find(Boolean)]);
    return Object.fromEntries(cast) as Record<Role, z.output<typeof agentChainSchema>>;
  });

export const ladderSchema = z
  .array(z.enum(["luna", "terra", "plan"]))
  .min(1)
  .max(8)
  .refine((rungs) => !rungs.slice(0, -1).includes("plan"), 'put "plan" last, since a planner calls the workers itself')
  .default(["terra", "plan"]);

export const rivalsSchema = z.int().min(1).max(8).default(1);

const settingsSchema = z
  .strictObject({
    ...proofOptionsShape,
    id: idSchema.default("solve"),
    prompt: textSchema,
    agents: castSchema,
    reviewer: agentChainSchema.optional(),
    checks: checksSchema.min(1, "expected at least one check, such as the command that runs the tests"),
    ladder: ladderSchema,
    rivals: rivalsSchema,
    approvePlans: z.boolean().optional(),
    criticalExecutionPolicy: z.custom<TrellisProps["criticalExecutionPolicy"]>().optional(),
  })
  .refine(
    ({ ladder, rivals }) => rivals === 1 || ladder[0] !== "plan",
    "rivals are workers, so the ladder needs a rung before plan",
  );

export type SolveSettings = z.output<typeof settingsSchema>;

/** A Solve as a workflow's tree holds it. Only `UnprovenWorker` makes one that is `unproven`, whose checks are told and not run. */
export interface GivenSolve {
  props: SolveProps;
  unproven?: true;
}

export function solveSettings({ props, unproven }: GivenSolve, place: string): SolveSettings {
  const schema = unproven ? settingsSchema.safeExtend({ checks: checksSchema }) : settingsSchema;
  const settings = parseOrRefuse(schema, props, { what: place, code: "invalid_workflow" });
  return unproven ? { ...settings, checks: [] } : settings;
}

/** Workers run as the nodes of a Trellis do, and the planner is one, so both take the Solve's settings in that form. */
export function asTrellis(
  { ladder: _ladder, rivals: _rivals, ...settings }: SolveSettings,
  place: string,
): TrellisSettings {
  return trellisSettings({ ...settings, work: "execute" }, place);
}

export function rootOf({ id, acceptance }: TrellisSettings, enclosing: Enclosing): ProofRoot {
  const root = authorlessRoot(keyIn(enclosing, id), { strategy: "solve", acceptance: acceptance.map((one) => one.id) });
  return { ...root, memoryConfig: enclosing.memory };
}

/** The planner's Trellis. */
export const asPlan = (shared: TrellisSettings): TrellisSettings => ({ ...shared, id: `${shared.id}/plan` });

/** Only the first rung has rivals. */
export function workersOf(
  settings: SolveSettings,
  { role, rung }: { role: Role; rung: number },
): { name: string; agent: readonly Agent[] }[] {
  const chains = fallbacks[role].map((other) => settings.agents[other]);
  const distinct = chains.filter((chain, at) => chains.findIndex(([first]) => first?.id === chain[0]?.id) === at);
  const count = rung === 0 ? settings.rivals : 1;
  // Rivals take turns among the different agents, beginning with the rung's own.
  return Array.from({ length: count }, (_, at) => ({
    name: count > 1 ? `rival-${at + 1}` : role,
    agent: distinct[at % distinct.length] ?? [],
  }));
}
