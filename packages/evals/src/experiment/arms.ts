import { type MemoryConfig, resolvePolicy } from "@espalier/memory-core";
import type { Check } from "@espalier/proof";
import type { TrellisProps } from "@espalier/trellis-runtime";
import { distinctChecks } from "@espalier/trellis-runtime/internal";
import { z } from "zod";
import { refusal } from "../common.js";
import type { ArmProps, Experiment, SharedProps } from "./define.js";

/** An arm with the shared props filled in. */
export interface Arm {
  name: string;
  props: Omit<TrellisProps, "prompt"> & { maxConcurrency: number };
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

/** The experiment with these Trellis props wherever it gives none, such as the agents of a project's config. */
export function withDefaults(experiment: Experiment, defaults: Omit<SharedProps, "memory">): Experiment {
  return { ...experiment, trellis: overlay<SharedProps>(defaults, experiment.trellis) };
}

export function armOf({ trellis, arms }: Experiment, name: string): Arm {
  if (!Object.hasOwn(arms, name)) throw refusal(`The experiment has no arm named "${name}".`);
  const { instructions, memory: _policy, maxConcurrency = 4, ...props } = overlay(trellis, arms[name]);
  const inherited = resolvePolicy(trellis?.memory, { place: "The shared memory policy" });
  const config = resolvePolicy(arms[name]?.memory, { inherited, place: `The memory of the arm "${name}"` });
  return { name, instructions, memory: config, props: { ...props, maxConcurrency } as Arm["props"] };
}

/** The baseline comes first. */
export function armsOf(experiment: Experiment): Arm[] {
  const isBaseline = (name: string): number => Number(name.toLowerCase() === "baseline");
  const names = Object.keys(experiment.arms).sort((one, other) => isBaseline(other) - isBaseline(one));
  return names.map((name) => armOf(experiment, name));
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
export function settingsOf({ props, memory, instructions }: Arm): Record<string, string> {
  const { agents, limits, outputs, ...rest } = props;
  const { bank: _first, ...policy } = memory ?? {};
  const within = (group: string, fields: object = {}): [string, unknown][] =>
    Object.entries(fields).map(([field, value]) => [`${group}.${field}`, value]);
  const ids = Object.entries(agents).map(([role, chain]) => [role, [chain].flat().map(({ id }) => id)]);
  const result = outputs?.result && z.toJSONSchema(outputs.result, { io: "input", unrepresentable: "any" });
  const entries = [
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
  const [ours, theirs] = [settingsOf(arm), settingsOf(baseline)];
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
