import type { ComparedTest, Comparison } from "@espalier/trellis-runtime/internal";
import { first, indent } from "./format.js";
import { oneLine } from "./terminal.js";

const endings: Record<ComparedTest["inRun"], string> = {
  passed: "passes",
  failed: "fails",
  skipped: "is skipped",
  absent: "does not run",
};

const mendByHand =
  "A check that fails by hand may hide what a run lacks. Make it pass in this shell, or give runs --allow-failing.";

const bothSides = ({ byHand, inRun }: Pick<ComparedTest, "byHand" | "inRun">): string =>
  byHand === inRun
    ? `${endings[inRun]} both by hand and in a run`
    : `${endings[byHand]} by hand, and ${endings[inRun]} in a run`;

/** Tests with the same story are listed under it together. */
function testLines(tests: readonly ComparedTest[]): string[] {
  const stories = new Map<string, { test: ComparedTest; names: string[] }>();
  for (const test of tests) {
    const key = [bothSides(test), ...test.why].join("\n");
    if (!stories.get(key)?.names.push(test.name)) stories.set(key, { test, names: [test.name] });
  }
  return [...stories.values()].flatMap(({ test, names }) => [
    ...first(
      names.map((name) => `${oneLine(name, 200)} ${bothSides(test)}`),
      50,
    ),
    ...indent(test.why.map((why) => oneLine(why, 500))),
  ]);
}

export function comparisonLines({ checks, remedy }: Comparison): string[] {
  const lines = checks.flatMap(({ command, passedByHand, passedInRun, tests }) => [
    `${oneLine(command, 200)} ${bothSides({ byHand: passedByHand ? "passed" : "failed", inRun: passedInRun ? "passed" : "failed" })}`,
    ...indent(testLines(tests)),
  ]);
  const failsByHand = checks.some(({ passedByHand }) => !passedByHand);
  return [...lines, ...(failsByHand ? [mendByHand] : []), ...remedy];
}
