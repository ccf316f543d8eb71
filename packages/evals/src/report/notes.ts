import type { Plan } from "../experiment/plan.js";
import type { ExperimentReport } from "./report.js";

const firstLine = (text = ""): string => text.trim().split("\n")[0]?.slice(0, 200) ?? "";

/** Whatever could make the figures mislead. */
export function notesOn(report: Omit<ExperimentReport, "notes">, plan: Plan): string[] {
  const { trials, planned, arms, scorers } = report;
  const scores = trials.flatMap(({ details }) => details);
  const aboutScorers = scorers.flatMap(({ name, modelLabelledBy, passAt }) => {
    const missing = scores.filter(({ scorer, value }) => scorer === name && value === null);
    return [
      modelLabelledBy &&
        `The scores of "${name}" are model-labelled, by ${modelLabelledBy}${passAt === null ? "" : ", and success depends on them"}.`,
      missing.length > 0 &&
        `"${name}" has ${missing.length} missing score(s), which no mean includes. The first: ${firstLine(missing[0]?.detail)}`,
    ];
  });
  const aboutArms = arms.flatMap(({ name, undecided, successes, outcomes, trials: count, recalledTokens }, index) => {
    const unpriced = trials.filter(({ arm, usd }) => arm === name && usd === null).length;
    const { banks = [], settings = {} } = plan.arms[index] ?? {};
    return [
      undecided > 0 &&
        `In ${undecided} trial(s) of "${name}", success hangs on a missing score, so its rate leaves them out. It has ${successes} to ${successes + undecided} successes in ${count}.`,
      outcomes.budget_exhausted &&
        `${outcomes.budget_exhausted} trial(s) of "${name}" ran out of their own budget, and count as failures. trialBudget sets it.`,
      unpriced > 0 &&
        unpriced < count &&
        `${unpriced} trial(s) of "${name}" have no price, so its USD leaves them out.`,
      banks.length > 0 &&
        settings["memory.recall"] !== "false" &&
        recalledTokens === 0 &&
        `No prompt of "${name}" was given any memory, so its figures say nothing about recall.`,
    ];
  });
  return [
    trials.length < planned &&
      `Only ${trials.length} of ${planned} trials have finished. The figures are provisional, and stopping when they look clear makes a false alarm more likely.`,
    ...(plan.openings ?? []).map((opening) => `The agents were trusted not to look for the answers. ${opening}`),
    ...aboutScorers,
    ...aboutArms,
  ].filter((note) => typeof note === "string");
}
