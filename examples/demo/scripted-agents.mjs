// Stand-ins for models. They know this one bug and the tutorial's revision, and they really edit the files that they are given.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { complete, fix, isReview, review, sumTest, unfairFix } from "../bill.mjs";

const title = "Hand out the leftover cents of a bill";

const guard = '  if (people < 1) throw new RangeError("A bill needs at least one payer.");\n';
const guardTest = `import assert from "node:assert/strict";
import { test } from "node:test";
import { split } from "../src/split.js";

test("a bill among nobody is refused", () => {
  assert.throws(() => split(1000, 0), RangeError);
});
`;
const revision = [
  { write: { ...fix, text: fix.text.replace("  const each", `${guard}$&`) } },
  { write: { path: "test/nobody.test.js", text: guardTest } },
  complete("split throws when there is nobody to pay.", { title: `${title}, and refuse zero payers` }),
];

/** The first try is wrong, and says that it is done. The second comes only if the worker is shown the test that it broke. */
function stepsFor(prompt) {
  if (isReview(prompt)) return review(prompt);
  if (prompt.includes("zero people")) return revision;
  if (/FAILED .*nobody pays more/.test(prompt))
    return [{ write: fix }, complete("The first payers take one leftover cent each.", { title })];
  return [
    { write: unfairFix },
    { write: sumTest(1000, 3) },
    complete("The first payer takes the leftover cents.", { title }),
  ];
}

const scripted = (name) => ({
  id: `scripted:${name}`,
  priced: true,
  async generate({ prompt, workspace, onProgress, signal }) {
    const steps = stepsFor(prompt);
    for (const { write } of steps.slice(0, -1)) {
      onProgress(`edit ${write.path}`);
      await writeFile(join(await workspace(), write.path), write.text);
    }
    await sleep(600, undefined, { signal });
    return { output: steps.at(-1).reply, usage: { inputTokens: 0, outputTokens: 0, usd: 0 } };
  },
});

export const agents = Object.fromEntries(["sol", "fable", "terra", "luna"].map((role) => [role, scripted(role)]));
