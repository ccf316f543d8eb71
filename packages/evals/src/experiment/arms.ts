import { type MemoryConfig, resolvePolicy } from "@espalier/memory-core";
import type { Check } from "@espalier/proof";
import type { Agent } from "@espalier/tool-context";
import { distinctChecks } from "@espalier/trellis-runtime/internal";
import { z } from "zod";
import { refusal } from "../common.js";
import type { ArmProps, Experiment, SharedProps } from "./define.js";
import { propsOf, type Strategy, type StrategyProps, strategyOf, takes } from "./strategies.js";

/** An arm with the shared props filled in. */
export interface Arm {
  name: string;
  strategy: Strategy;
  /** Those that its strategy has. */
  props: StrategyProps;
  instructions?: string;
  /** It names the starting banks. */
  memory?: MemoryConfig;
}

const given = <Fields extends object>(fields: Fields | undefined): Partial<Fields> =>
  Object.fromEntries(Object.entries(fields ?? {}).filter(([, value]) => value !== undefined)) as Partial<Fields>;

/** Lays `own` over `shared`. Memory is left to its own normaliser. */
function overlay<Props extends ArmProps>(shared: Props | undefined, own: Props | undefined): Props {
  return {
    ...given(shared),
    ...given(own),
    agents: { ...given(shared?.agents), ...given(own?.agents) },
    limits: { ...given(shared?.limits), ...given(own?.limits) },
  } as Props;
}

/** The experiment with these shared settings wherever it gives none, such as the agents of a project's config. */
export function withDefaults(experiment: Experiment, defaults: Omit<SharedProps, "memory">): Experiment {
  return { ...experiment, trellis: overlay<SharedProps>(defaults, experiment.trellis) };
}

/** The starting bank of an arm with `memory: true`. No store is asked for it. */
export const emptyBank = "empty-at-start";

function memoryOf(shared: ArmProps["memory"], own: ArmProps["memory"], name: string): MemoryConfig | undefined {
  const resolve = (policy: ArmProps["memory"], place: string, inherited?: MemoryConfig): MemoryConfig | undefined =>
    policy === true
      ? resolvePolicy({ bank: emptyBank, retain: "on-complete" })
      : resolvePolicy(policy, { inherited, place });
  return resolve(own, `The memory of the arm "${name}"`, resolve(shared, "The shared memory policy"));
}

export function armOf({ trellis, arms }: Pick<Experiment, "trellis" | "arms">, name: string): Arm {
  if (!Object.hasOwn(arms, name)) throw refusal(`The experiment has no arm named "${name}".`);
  const own = given(arms[name]);
  const { instructions, memory: _policy, ...all } = overlay<SharedProps>(trellis, own);
  const strategy = own.strategy ?? strategyOf(own) ?? strategyOf(all) ?? "trellis";
  const foreign = Object.keys(own).filter((setting) => !takes(strategy, setting));
  if (foreign.length > 0)
    throw refusal(
      `The arm "${name}" sets ${foreign.join(" and ")}, which its strategy, "${strategy}", does not have. Remove that, or give the arm another strategy.`,
    );
  const { role = "sol" } = all;
  const unused = strategy === "agent" && Object.keys(given(own.agents)).find((other) => other !== role);
  if (unused)
    throw refusal(
      `The arm "${name}" calls one agent, that of the role ${role}, but it sets ${unused}. Set agents.${role}, or role: "${unused}".`,
    );
  return {
    name,
    strategy,
    instructions,
    memory: memoryOf(trellis?.memory, own.memory, name),
    props: propsOf(strategy, all),
  };
}

/** A project's config may give any experiment the options of a proof, so only these must serve an arm. */
const ownSettings = ["limits", "work", "acceptance", "outputs", "role", "ladder", "rivals", "reviewer"] as const;

/** The baseline comes first. */
export function armsOf(experiment: Pick<Experiment, "trellis" | "arms">): Arm[] {
  const isBaseline = (name: string): number => Number(name.toLowerCase() === "baseline");
  const names = Object.keys(experiment.arms).sort((one, other) => isBaseline(other) - isBaseline(one));
  const arms = names.map((name) => armOf(experiment, name));
  const { limits = {}, ...rest } = experiment.trellis ?? {};
  const shared = { ...rest, limits: Object.keys(limits).length > 0 || undefined };
  const idle = ownSettings.find(
    (setting) => shared[setting] !== undefined && !arms.some(({ strategy }) => takes(strategy, setting)),
  );
  if (idle) throw refusal(`The shared setting ${idle} belongs to a strategy that no arm has. Remove it.`);
  return arms;
}

/** Whether one case can leave something for the next. The `remember` tool does so even with `retain` off. */
export function learns({ memory }: Pick<Arm, "memory">): boolean {
  return memory !== undefined && (memory.retain === "on-complete" || memory.tools);
}

/** The checks of one trial: the shared ones, and then those of its case. */
export function checksFor({ props }: Arm, ofCase: readonly Check[]): Check[] {
  return distinctChecks([...(props.checks ?? []), ...ofCase]);
}

export function checkText(check: Check): string {
  if (typeof check === "string") return check;
  return check.report === undefined ? check.run : `${check.run} (report: ${check.report})`;
}

/** Every setting as text, by its path. Reports compare these between arms, and a resume with those on record. */
export function settingsOf({ strategy, props, memory, instructions }: Arm): Record<string, string> {
  const { agents, reviewer, limits, outputs, ...rest } = props;
  const { bank: _first, ...policy } = memory ?? {};
  const within = (group: string, fields: object = {}): [string, unknown][] =>
    Object.entries(fields).map(([field, value]) => [`${group}.${field}`, value]);
  const idsOf = (chain: typeof reviewer): string[] => [chain ?? []].flat().map(({ id }) => id);
  const ids = Object.entries(agents).map(([role, chain]) => [role, idsOf(chain)]);
  const result = outputs?.result && z.toJSONSchema(outputs.result, { io: "input", unrepresentable: "any" });
  const entries = [
    // Stored experiments name no strategy, and all their arms are Trellises.
    ...Object.entries({ strategy: strategy === "trellis" ? undefined : strategy, reviewer: idsOf(reviewer) }),
    ...within("agents", Object.fromEntries(ids)),
    ...within("memory", policy),
    ...within("limits", limits),
    ...Object.entries({ ...rest, checks: rest.checks?.map(checkText), instructions, "outputs.result": result }),
  ];
  const asText = (value: unknown): string =>
    [value]
      .flat()
      .map((part) => (typeof part === "string" ? part : JSON.stringify(part)))
      .join(", ");
  return Object.fromEntries(entries.map(([path, value]) => [path, asText(value ?? [])]).filter(([, text]) => text));
}

export interface Difference {
  setting: string;
  /** Null where it is not set. */
  baseline: string | null;
  value: string | null;
}

export function differencesOf(arm: Arm, baseline: Arm): Difference[] {
  const shown = (one: Arm): Record<string, string> => ({ strategy: one.strategy, ...settingsOf(one) });
  const [ours, theirs] = [shown(arm), shown(baseline)];
  // An id names the adapter and the model, but not options such as effort.
  for (const [role, chain] of Object.entries(arm.props.agents)) {
    const others = [baseline.props.agents[role as keyof Arm["props"]["agents"]]].flat();
    const path = `agents.${role}`;
    if (ours[path] === theirs[path] && [chain].flat().some((agent, index) => agent !== others[index]))
      ours[path] += " (configured separately)";
  }
  return Object.keys({ ...theirs, ...ours })
    .filter((setting) => ours[setting] !== theirs[setting])
    .map((setting) => ({ setting, baseline: theirs[setting] ?? null, value: ours[setting] ?? null }));
}

/** Every agent that a trial of the arm may call. */
export const agentsOf = ({ props: { agents, reviewer } }: Arm): Agent[] =>
  [...Object.values(agents), reviewer ?? []].flat();
