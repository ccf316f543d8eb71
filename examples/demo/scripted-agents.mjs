// Stand-ins for models. They know this one bug, and they really read and edit the files that they are given.

import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const fixedLine = "(_, index) => each + (index < cents % people ? 1 : 0)";

const node = (id, role, work, goal, requirement, more) => ({
  tag: "agent",
  id,
  role,
  work,
  goal,
  acceptance: [{ id: "done", requirement }],
  ...more,
});

const program = {
  tag: "sequence",
  steps: [
    node("fix", "luna", "execute", "Make split hand out the leftover cents", "The shares add up to the bill", {
      paths: ["src"],
    }),
    node("review", "terra", "review", "Review the fix to split", "The remainder is shared out", { inputs: ["fix"] }),
  ],
};

function answer({ task }, summary, passed, evidence, more) {
  const status = passed ? "passed" : "failed";
  const acceptance = task.meta.trellis.acceptance.map((id) => ({ id, status, evidence: [evidence] }));
  return { tag: "complete", summary, acceptance, ...more };
}

function author(request) {
  if (request.task.meta.trellis.phase === "initial") {
    return { tag: "subworkflow", rationale: "One edit, then a review by another agent.", root: program };
  }
  const passed = request.prompt.includes("review: complete, verdict pass");
  return answer(
    request,
    "split dropped the leftover cents. The first payers now take one each.",
    passed,
    "the review's verdict",
  );
}

async function implementer(request) {
  const file = join(await request.workspace(), "src/split.js");
  request.onProgress("edit src/split.js");
  await writeFile(file, (await readFile(file, "utf8")).replace("() => each", fixedLine));
  return answer(request, "The leftover cents go to the first payers.", true, "edited src/split.js");
}

async function reviewer(request) {
  request.onProgress("read src/split.js");
  const passed = (await readFile(join(await request.workspace(), "src/split.js"), "utf8")).includes(fixedLine);
  const verdict = passed ? { verdict: "pass" } : { verdict: "fail", findings: ["The remainder is still dropped."] };
  return answer(request, "Read the change.", passed, "src/split.js, line 4", verdict);
}

const scripted = (name, act) => ({
  id: `scripted:${name}`,
  async generate(request) {
    const outcome = await act(request);
    await sleep(600, undefined, { signal: request.signal });
    return { output: { outcome } };
  },
});

export const agents = {
  sol: scripted("sol", author),
  fable: scripted("fable", author),
  terra: scripted("terra", reviewer),
  luna: scripted("luna", implementer),
};
