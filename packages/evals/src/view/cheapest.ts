// The answer to "which arm is cheapest?", with how far the trials bear it out.

import type { Comparison } from "../report/comparisons.js";
import type { ExperimentReport } from "../report/report.js";
import { dollarsIn, whole } from "./format.js";

const listOf = (comparisons: readonly Comparison[]): string =>
  new Intl.ListFormat("en").format(comparisons.map(({ arm }) => arm));

export function cheapestText(report: ExperimentReport): string | undefined {
  const { cheapest, arms } = report;
  const best = arms.find(({ name }) => name === cheapest?.arm);
  if (!cheapest || !best) return undefined;
  const { measure, comparisons } = cheapest;
  const { name, successes, trials, falseSuccesses } = best;
  const solvedNone = ({ arm }: Comparison): boolean => arms.some((one) => one.name === arm && one.successes === 0);
  const costs = comparisons.filter((one) => one.measure === measure);
  const price = measure === "usdPerSuccess" ? dollarsIn(report)(best[measure]) : `${whole(best[measure])} tokens`;
  const about = (which: readonly Comparison[], words: (list: string) => string): string | false =>
    which.length > 0 && words(listOf(which));
  return [
    `Cheapest per solved case: ${name}, at ${price}. It solved ${successes} of ${trials}.`,
    falseSuccesses > 0 && `In ${falseSuccesses} more, its run succeeded and the result was wrong.`,
    about(
      costs.filter(({ verdict }) => verdict === "higher"),
      (list) => `It is clearly cheaper than ${list}.`,
    ),
    about(
      costs.filter((one) => one.verdict !== "higher" && !solvedNone(one)),
      (list) => `Its lead over ${list} may be chance.`,
    ),
    about(costs.filter(solvedNone), (list) => `No case was solved by ${list}.`),
    about(
      comparisons.filter((one) => one.measure === "success" && one.verdict === "higher"),
      (list) => `Clearly more cases were solved by ${list}.`,
    ),
  ]
    .filter(Boolean)
    .join(" ");
}
