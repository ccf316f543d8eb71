import { resolve } from "node:path";
import {
  type Case,
  cheapestExperiment,
  type Experiment,
  type Forecast,
  forecastExperiment,
  readCases,
  readMinedCases,
} from "@espalier/evals";
import { sortedBy } from "@espalier/evals/internal";
import type { Budget } from "@espalier/trellis-runtime";
import { measures, stateDirFor } from "@espalier/trellis-runtime/internal";
import { count } from "@espalier/trellis-runtime/projection";
import { CommandError } from "../../command-error.js";
import { shellLine } from "../../display/format.js";
import { limitWords } from "../../display/queue.js";
import { printNote, reserveStdout } from "../../display/terminal.js";
import type { AgentFlags } from "../../options.js";
import { agentsIn } from "../../project/cast.js";
import { type Config, loadConfig } from "../../project/config.js";
import { withWritableJournal } from "../../project/journals.js";
import { requireCheckout } from "../../project/launch.js";
import { budgetFrom } from "../foreground.js";
import { defaultCeiling } from "../solve/ceiling.js";
import { type ExperimentLaunch, resumeLine, withConfig } from "./load.js";
import { forecastText, requireWritable, showForecast } from "./output.js";
import { findEarlier, type RunFlags, runAndReport } from "./run.js";

interface CheapestFlags extends RunFlags, AgentFlags {
  arms?: string;
  cases?: string;
  limit?: number;
  readable?: string[];
  trustAgents?: boolean;
}

/** A resume keeps the cases that it began with, even if more have been mined since. */
function chooseCases(
  all: readonly Case[],
  { limit, earlier }: { limit?: number; earlier?: readonly string[] },
): Case[] {
  if (earlier && !limit) return all.filter(({ id }) => earlier.includes(id));
  const unjudged = all.find(({ fix }) => !fix);
  if (unjudged)
    throw new CommandError(
      `The case "${unjudged.id}" was not mined, so nothing here can judge it. For cases of your own, write an experiment file with a scorer.`,
    );
  const fair = all.filter(({ meta }) => !meta.givesAway);
  if (fair.length === 0)
    throw new CommandError("Every case's request gives the fix away. Reword some, and delete their meta.givesAway.");
  if (fair.length < all.length)
    printNote(`Left out ${count(all.length - fair.length, "case")} whose request gives the fix away.`);
  const byTime = sortedBy(fair, ({ time = "" }) => time);
  const latest = new Set(byTime.slice(-(limit ?? all.length)));
  return all.filter((one) => latest.has(one));
}

/** What `espalier run` could spend with the most rivals of any arm, so that no arm is cut short where a run would not be. */
function ceilingOf({ arms, trellis }: Experiment): Budget {
  const agents = agentsIn({ agents: {}, ...trellis });
  const { usd, tokens, timeMs } = defaultCeiling(
    undefined,
    Math.max(...Object.values(arms).map(({ rivals = 1 }) => rivals)),
  );
  return { ...(agents.every(({ priced }) => priced) ? { usd } : { tokens }), timeMs };
}

function requireMetered({ trellis }: Experiment): void {
  const silent = agentsIn({ agents: {}, ...trellis }).find(({ metered }) => metered === false);
  if (silent)
    throw new CommandError(
      `The agent ${silent.id} reports no usage, so no cost can be compared. Name another with --agent, or compare success alone in an experiment file.`,
    );
}

async function load(flags: CheapestFlags, { config, stored }: { config: Config; stored?: ExperimentLaunch }) {
  const file = flags.cases === undefined ? stored?.file : resolve(flags.cases);
  const all = await (file ? readCases(file) : readMinedCases(stateDirFor(process.cwd())));
  const cases = chooseCases(all, { limit: flags.limit, earlier: stored?.cheapest?.cases });
  const { repetitions = stored?.repetitions } = flags;
  const { readable, trustAgents, agent, reviewer } = { ...stored?.cheapest, ...flags };
  const arms = flags.arms?.split(",").map((name) => name.trim()) ?? stored?.cheapest?.arms;
  // Each case has the checks that were seen to work at its own commit, which today's may not.
  const terms = { ...config, checks: undefined, review: reviewer ? true : config.review };
  const defined = await withConfig(cheapestExperiment({ arms, cases, repetitions, readable, trustAgents }), terms, {
    agent,
    reviewer,
  });
  requireMetered(defined);
  const experiment = { ...defined, trialBudget: defined.trialBudget ?? ceilingOf(defined) };
  const cheapest = {
    arms: Object.keys(experiment.arms),
    cases: cases.map(({ id }) => id),
    readable,
    trustAgents,
    agent,
    reviewer,
  };
  const launch: ExperimentLaunch = { kind: "experiment", file, repetitions, cheapest };
  return { experiment, launch };
}

/** The likely cost with half as much again, and room for the limit that the last trial sets aside. */
function capFlags({ usd, tokens, trialBudget }: Forecast): string[] {
  const roundedUp = (amount: number): string => {
    const unit = 10 ** Math.max(0, Math.floor(Math.log10(amount)) - 1);
    return String(Math.ceil(amount / unit) * unit);
  };
  if (trialBudget.tokens) return ["--max-tokens", roundedUp(1.5 * tokens + trialBudget.tokens)];
  return ["--max-usd", usd === null ? "N" : roundedUp(1.5 * usd + (trialBudget.usd ?? 0))];
}

function requireRoom(cap: Budget, { trialBudget }: Forecast): void {
  const short = measures.find((measure) => (cap[measure] ?? Infinity) < (trialBudget[measure] ?? 0));
  if (short)
    throw new CommandError(
      `A trial starts only when all that it may spend (${limitWords({ [short]: trialBudget[short] })}) can be set aside. Raise --max-${short}, or set a smaller budget in the config.`,
    );
}

function startLine(flags: CheapestFlags, forecast: Forecast): string {
  const valued = ["arms", "cases", "limit", "repetitions", "agent", "reviewer", "readable", "id"] as const;
  const given = valued.flatMap((name) => [flags[name] ?? []].flat().flatMap((value) => [`--${name}`, String(value)]));
  const switches = [...(flags.trustAgents ? ["--trust-agents"] : []), ...(flags.fresh ? ["--fresh"] : [])];
  return shellLine(["espalier", "experiment", "cheapest", ...given, ...switches, ...capFlags(forecast)]);
}

/** It spends nothing unless it is given a cap, or told by `--id` to go on under the cap on record. */
export async function cheapest(flags: CheapestFlags): Promise<number> {
  reserveStdout();
  requireWritable(flags.html);
  const cwd = process.cwd();
  await requireCheckout(cwd);
  const [stateDir, config, cap] = [stateDirFor(cwd), await loadConfig(cwd), budgetFrom(flags)];
  return withWritableJournal(stateDir, async (journal) => {
    const { id, stored } = await findEarlier(journal, { name: "cheapest", flags });
    if (id && stored && !stored.cheapest)
      throw new CommandError(
        `The experiment ${id} has a file. Use --fresh, or go on with it:\n  ${resumeLine(stored, id)}`,
      );
    const { experiment, launch } = await load(flags, { config, stored });
    const forecast = await forecastExperiment(experiment, { stateDir, journal, budget: cap });
    if (flags.dryRun || !(cap || (stored && (flags.id || flags.rescore)))) {
      showForecast(forecast, flags);
      const next =
        id && stored
          ? `To go on with ${id}:\n  ${resumeLine(stored, id)}`
          : `To start:\n  ${startLine(flags, forecast)}`;
      printNote(`\nNo agent was called. ${next}`);
      return 0;
    }
    if (!stored) {
      requireRoom(cap ?? {}, forecast);
      printNote(`${forecastText(forecast, process.stderr)}\n`);
    }
    return runAndReport(experiment, { config, journal, launch, flags, id });
  });
}
