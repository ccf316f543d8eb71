import { resolve } from "node:path";
import type { Budget, Journal } from "@espalier/trellis-runtime";
import { stateDirFor } from "@espalier/trellis-runtime/internal";
import { checksFor, learns } from "../experiment/arms.js";
import { defineExperiment, type Experiment } from "../experiment/define.js";
import { readDesign } from "../experiment/design.js";
import type { ExperimentOptions } from "../experiment/options.js";
import { trialBudgetFor } from "../experiment/plan.js";
import { tidy } from "../report/facts.js";
import { addCosts, costOfCall, costOfTrial, type LikelyCost } from "./cost.js";
import { readHistory } from "./history.js";
import { type Power, powerOf } from "./power.js";

/** Its own cost is that of the whole experiment, with one call of each judge for each trial. */
export interface Forecast extends LikelyCost {
  name: string;
  cases: number;
  repetitions: number;
  trials: number;
  trialBudget: Budget;
  /** Each with the cost of one trial. */
  arms: ({ name: string; learns: boolean } & LikelyCost)[];
  /** For two arms that do not learn, and for two of which one does, as far as the experiment has such pairs. */
  power: Power[];
}

export interface ForecastOptions extends Pick<ExperimentOptions, "cwd" | "dir" | "stateDir" | "budget"> {
  /** The project's earlier runs make the forecast better. It is only read. */
  journal?: Journal;
}

function within({ usd, tokens, basis }: LikelyCost, limit: Budget = {}): LikelyCost {
  return {
    usd: usd === null ? null : tidy(Math.min(usd, limit.usd ?? usd)),
    tokens: Math.round(Math.min(tokens, limit.tokens ?? tokens)),
    basis,
  };
}

/** What an experiment is likely to cost, and what it can find. It calls no agent and stores nothing. */
export async function forecastExperiment(experiment: Experiment, options: ForecastOptions = {}): Promise<Forecast> {
  defineExperiment(experiment);
  const { cwd = process.cwd(), dir = cwd, stateDir = stateDirFor(cwd), journal } = options;
  const design = await readDesign(experiment, { dir: resolve(dir), stateDir });
  const { trials } = design;
  const [cases, repetitions] = [design.cases.length, design.orders.length];
  const cap = { ...experiment.budget, ...options.budget };
  const trialBudget = trialBudgetFor(cap, { own: experiment.trialBudget, trials });
  const history = await readHistory(journal);
  const arms = design.arms.map((arm) => {
    const isChecked = design.cases.some(({ checks }) => checksFor(arm, checks).length > 0);
    return { name: arm.name, learns: learns(arm), ...within(costOfTrial(arm, { history, isChecked }), trialBudget) };
  });
  const judges = (experiment.scorers ?? []).flatMap(({ agent }) => agent ?? []);
  const whole = addCosts([
    ...arms.map((arm): [LikelyCost, number] => [arm, cases * repetitions]),
    ...judges.map((agent): [LikelyCost, number] => [costOfCall({ kind: "review", agent }, history), trials]),
  ]);
  const learners = arms.filter((arm) => arm.learns).length;
  const kinds = [...(arms.length - learners > 1 ? [false] : []), ...(learners > 0 && arms.length > 1 ? [true] : [])];
  const power = kinds.map((learning) => powerOf({ arms: arms.length, cases, repetitions, learning }));
  return { name: experiment.name, cases, repetitions, trials, trialBudget, ...within(whole), arms, power };
}
