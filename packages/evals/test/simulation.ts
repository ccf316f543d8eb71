import { seeded } from "../../../test-support/random.js";
import { compare, compareTwo } from "../src/report/comparisons.js";

const logistic = (x) => 1 / (1 + Math.exp(-x));

/**
 * Made-up trials. Cases differ in difficulty and cost. In an arm that learns, each sequence has a luck of its
 * own, of the size `dependence`, and each success makes later ones likelier. `effect` is added to the last arm's log odds,
 * and its cost is multiplied by `price`. The run of half of the failures succeeds.
 */
export function madeUp(
  seed,
  { arms = 3, cases = 12, repetitions = 3, learns = false, dependence = 0, effect = 0, price = 1, admits = learns },
) {
  const random = seeded(seed);
  const uniform = () => (random.int(0, 2 ** 30) + 0.5) / (2 ** 30 + 1);
  const normal = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  const ease = Array.from({ length: cases }, normal);
  const trials = [];
  for (let arm = 0; arm < arms; arm++) {
    for (let repetition = 1; repetition <= repetitions; repetition++) {
      let luck = learns ? dependence * normal() : 0;
      for (const [index, easiness] of ease.entries()) {
        const odds = logistic(easiness + luck + (arm === arms - 1 ? effect / 2 : -effect / 2));
        const success = random.chance(odds);
        if (learns) luck += dependence * (success ? 0.1 : -0.1);
        const tokens = 20_000 * Math.exp(0.4 * (normal() - easiness - luck));
        trials.push({
          arm: `arm ${arm}`,
          case: `case ${index}`,
          repetition,
          success,
          // This draws no number, so that it leaves the other figures as they are.
          falseSuccess: success ? false : Math.floor(tokens) % 2 === 0 || null,
          tokens,
          scores: { judge: logistic(Math.log(odds / (1 - odds)) + normal()) },
          usd: (tokens / 1e5) * (arm === arms - 1 ? price : 1) * Math.exp(0.2 * normal()),
          timeMs: tokens * Math.exp(0.5 * normal()),
          authorTurns: 2 + Number(random.chance(0.3)) + Number(!success),
        });
      }
    }
  }
  const named = Array.from({ length: arms }, (_, arm) => ({ name: `arm ${arm}`, learns: admits }));
  return { trials, field: { arms: named, scorers: ["judge"] } };
}

export function simulate(seed, design) {
  const { trials, field } = madeUp(seed, design);
  return compare(trials, field);
}

/** Every comparison of any two arms. That of the last arm with the first comes first. */
export function allPairs({ trials, field }) {
  const names = field.arms.map(({ name }) => name).reverse();
  return names.flatMap((arm, index) =>
    names
      .slice(index + 1)
      .reverse()
      .flatMap((against) => compareTwo(trials, field, [arm, against])),
  );
}

export const differs = ({ verdict }) => verdict === "higher" || verdict === "lower";

/** The shares of experiments that call any arm different in success, or in anything, and that find the last one better. */
export function rates(design, experiments) {
  const all = Array.from({ length: experiments }, (_, index) => simulate(`${JSON.stringify(design)}${index}`, design));
  const share = (test) => all.filter(test).length / experiments;
  const ofSuccess = (comparisons) => comparisons.filter(({ measure }) => measure === "success");
  return {
    success: share((comparisons) => ofSuccess(comparisons).some(differs)),
    anything: share((comparisons) => comparisons.some(differs)),
    found: share((comparisons) => ofSuccess(comparisons).at(-1).verdict === "higher"),
  };
}
