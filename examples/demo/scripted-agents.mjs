// Stand-ins for models. They know this one bug, and they really edit the files that they are given.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { complete, fix, isReview, review, sumTest, unfairFix } from "../bill.mjs";

const title = "Hand out the leftover cents of a bill";

/** The first try is wrong, and says that it is done. The second comes only if the worker is shown the test that it broke. */
function stepsFor(prompt) {
  if (isReview(prompt)) return review(prompt);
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
  async generate({ prompt, workspace, onProgress, signal }) {
    const steps = stepsFor(prompt);
    for (const { write } of steps.slice(0, -1)) {
      onProgress(`edit ${write.path}`);
      await writeFile(join(await workspace(), write.path), write.text);
    }
    await sleep(600, undefined, { signal });
    return { output: steps.at(-1).reply };
  },
});

export const agents = Object.fromEntries(["sol", "fable", "terra", "luna"].map((role) => [role, scripted(role)]));
