// Which trials an experiment has, and in what order. This follows from the definition and its cases alone.

import { statSync } from "node:fs";
import { defineWorkflow, extractGraph } from "@espalier/trellis-runtime";
import { messageOf } from "@espalier/trellis-runtime/internal";
import { type Case, minedCasesPath, readCases } from "../cases/read.js";
import { hashOf, refusal } from "../common.js";
import { sortedBy } from "../order.js";
import { type Arm, agentsOf, armsOf, checksFor, learns } from "./arms.js";
import type { Experiment } from "./define.js";
import type { Plan } from "./plan.js";
import { workOf } from "./strategies.js";

export interface Design extends Pick<Plan, "orders"> {
  /** The baseline comes first. */
  arms: Arm[];
  cases: Case[];
  trials: number;
}

const maxTrials = 10_000;

/** The cases with the fewest and the most checks stand for all, since an arm can need a check or have too many. */
function requireValid(arm: Arm, cases: readonly Case[]): void {
  const invalid = (why: string): Error => refusal(`The arm "${arm.name}" is not valid:${why}`);
  if (arm.strategy === "agent" && agentsOf(arm).length === 0)
    throw invalid(` it has no agent in the role ${arm.props.role ?? "sol"}. The roles are sol, fable, terra and luna.`);
  const unchecked = arm.strategy === "solve" && cases.find(({ checks }) => checksFor(arm, checks).length === 0);
  if (unchecked)
    throw invalid(
      ` it proves its work, and the case "${unchecked.id}" has no check. Give "checks" in the case, in "trellis" or in the config.`,
    );
  const lists = cases.map(({ checks }) => checksFor(arm, checks)).sort((one, other) => one.length - other.length);
  for (const checks of [lists[0] ?? [], lists.at(-1) ?? []]) {
    try {
      extractGraph(defineWorkflow({ name: arm.name }, () => workOf(arm, { checks, prompt: "?", memory: false })));
    } catch (error) {
      throw invalid(messageOf(error).replace(/^.*is not valid:/, ""));
    }
  }
}

/** An arm that learns must not bring to a case what only a later one could have taught it. */
function ordersFor(
  { seed = 1, repetitions = 3 }: Experiment,
  { arms, cases }: Pick<Design, "arms" | "cases">,
): number[][] {
  const learner = arms.find(learns);
  const byTime = learner !== undefined && cases.some(({ time }) => time);
  const undated = byTime && cases.find(({ time }) => !time);
  if (undated)
    throw refusal(
      `The arm "${learner.name}" learns, so it takes the cases in the order of time, but the case "${undated.id}" has no time. Give every case one, or none.`,
    );
  return Array.from({ length: repetitions }, (_, repetition) =>
    sortedBy([...cases.keys()], (index) => (byTime ? (cases[index]?.time ?? "") : hashOf([seed, repetition, index]))),
  );
}

/** The cases that `espalier experiment mine` has written for the project with this state folder. */
export async function readMinedCases(stateDir: string): Promise<Case[]> {
  const file = minedCasesPath(stateDir);
  if (statSync(file, { throwIfNoEntry: false })?.size) return readCases(file);
  throw refusal(
    'No cases have been mined here. "espalier experiment mine" makes them from the history, with no model.',
  );
}

/** `dir` is what the definition's paths are relative to. */
export async function readDesign(
  experiment: Experiment,
  { dir, stateDir }: Record<"dir" | "stateDir", string>,
): Promise<Design> {
  const arms = armsOf(experiment);
  const cases = await (experiment.cases ? readCases(experiment.cases, dir) : readMinedCases(stateDir));
  const trials = arms.length * cases.length * (experiment.repetitions ?? 3);
  if (trials > maxTrials)
    throw refusal(`That is ${trials} trials, and the most is ${maxTrials}. Use fewer cases, arms or repetitions.`);
  for (const arm of arms) requireValid(arm, cases);
  return { arms, cases, trials, orders: ordersFor(experiment, { arms, cases }) };
}
