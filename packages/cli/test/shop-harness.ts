import { expect } from "vitest";
import { fixWithTest, shop } from "../../../test-support/shop.mjs";
import { scriptedConfig, setUp } from "./harness.js";

export const request = "Make total multiply each price by its count";
export const shopJob = ["workflow", "run", "trellis", "--prompt", request, "--max-concurrency", "4", "--run-id", "one"];
export const npmTest = ["--check", "npm test"];

/** A config that leaves the sandbox at its default. */
export const configWith = (more) => ({ "espalier.config.mjs": scriptedConfig(more).replace("sandbox: false, ", "") });

/** The shop and the built command. One worker makes `edits`, and every review passes unless `plan` says otherwise. */
export function shopWith({ edits = fixWithTest, config, files, plan, env } = {}) {
  const fullPlan = { review: false, edits: { fix: edits }, ...plan };
  const repo = setUp({
    files: { "sum.js": null, "sum.test.js": null, ...shop, ...configWith(config), ...files },
    plan: fullPlan,
    env,
  });
  return {
    ...repo,
    changePlan: (more) => repo.setPlan({ ...fullPlan, ...more }),
    reviews: () => repo.calls().filter(({ id }) => id.includes("/proof:")).length,
    /** Runs the command with `--json`, expects this exit code, and gives the output. */
    async ends(code, args, options) {
      const { code: actual, stdout, stderr } = await repo.espalier([...args, "--json"], options);
      expect(actual, stderr + stdout).toBe(code);
      return JSON.parse(stdout).output;
    },
  };
}

/** A workflow file with these steps, which can use the config's `agents` and an agent that writes files. */
export const workflowFile = (steps) => `import { writeFileSync } from "node:fs";
import { defineWorkflow, Prove, Sequence, Task, Trellis } from "@espalier/trellis-runtime";
import config from "./espalier.config.mjs";
const { agents } = config;
const writing = (files) => ({ id: "writer", async generate({ workspace }) {
  for (const [path, text] of Object.entries(files)) writeFileSync((await workspace()) + "/" + path, text);
  return { text: "Done" };
} });
export default defineWorkflow({ name: "own" }, () => <Sequence>${steps}</Sequence>);`;

export const editTask = (files) => `<Task id="edit" agent={writing(${JSON.stringify(files)})} edits>Edit</Task>`;
export const fileJob = ["workflow", "run", "flow.tsx", "--max-concurrency", "4", "--run-id", "one"];
