// The ready-made experiment, which asks what is cheapest for a repository.

import { firstRepeat, refusal } from "../common.js";
import type { ArmProps, Experiment } from "./define.js";

/** But for the first, these are `espalier run`, with `--rivals 3` and with `--plan`. */
const ways = new Map<string, ArmProps>([
  ["agent", { strategy: "agent" }],
  ["ladder", { strategy: "solve" }],
  ["rivals", { strategy: "solve", rivals: 3 }],
  ["trellis", { strategy: "solve", ladder: ["plan"] }],
]);

const withMemory = "+memory";

export interface CheapestOptions extends Partial<Pick<Experiment, "cases" | "readable" | "trustAgents">> {
  /** Any of `agent`, `ladder`, `rivals` and `trellis`, each also as in `ladder+memory`. Default: those four, without memory. */
  arms?: readonly string[];
  /** Default: 1, or 3 if an arm has memory. */
  repetitions?: number;
}

function armNamed(name: string): ArmProps {
  const memory = name.endsWith(withMemory);
  const way = ways.get(memory ? name.slice(0, -withMemory.length) : name);
  if (way) return { ...way, memory };
  throw refusal(
    `There is no arm named "${name}". Choose from ${[...ways.keys()].join(", ")}, each also as in ladder${withMemory}.`,
  );
}

/** It names no agent, so give it some with `withDefaults`. */
export function cheapestExperiment({ arms: names = [...ways.keys()], ...options }: CheapestOptions = {}): Experiment {
  const arms = Object.fromEntries(names.map((name) => [name, armNamed(name)]));
  if (names.length < 2 || firstRepeat(names))
    throw refusal("Name two or more different arms, such as agent and ladder.");
  const { repetitions = names.some((name) => name.endsWith(withMemory)) ? 3 : 1 } = options;
  return { name: "cheapest", arms, ...options, repetitions };
}
