// One case for each kind of thing that a crash could lose. The simulation looks for the rest.

import { defineWorkflow, journalPath, resumeWorkflow, runWorkflow, Task } from "@espalier/trellis-runtime";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { scriptedAgent } from "@espalier/trellis-runtime/testing";
import { expect, it } from "vitest";
import { project } from "../../../test-support/project.js";
import { run } from "./harness.js";

/** Runs a tree until the first event that `isLast` picks is durable, and crashes there. */
async function crashed(tree, isLast, { budget, ...options } = {}) {
  const { cwd, stateDir } = project();
  const where = { cwd, stateDir, runId: "one", sandbox: false, onEvent() {}, ...options };
  const workflow = (root) => defineWorkflow({ name: "test" }, () => root);
  const journal = await openSqliteJournal({ path: journalPath(stateDir) });
  const create = journal.create.bind(journal);
  let dead = false;
  journal.create = async (...args) => {
    const writer = await create(...args);
    async function append(event) {
      if (dead) throw new Error("Killed");
      dead = isLast(event);
      const stored = await writer.append(event);
      if (dead) throw new Error("Killed");
      return stored;
    }
    return { ...writer, append };
  };
  await expect(runWorkflow(workflow(tree), { ...where, journal, budget })).rejects.toThrow("Killed");
  await journal.close();
  return { cwd, stateDir, resume: (root = tree) => resumeWorkflow(workflow(root), where) };
}

const is = (type) => (event) => event.type === type;

it("caches a result that its owner did not live to cache", async () => {
  const agent = scriptedAgent("Four");
  const tree = (
    <Task id="a" agent={agent} cache>
      Count
    </Task>
  );
  const { resume, stateDir } = await crashed(tree, is("task.finished"));
  await resume();
  expect((await run(tree, { stateDir })).output).toBe("Four");
  expect(agent.calls).toHaveLength(1);
});
