import { existsSync } from "node:fs";
import { join } from "node:path";
import { defineWorkflow, Task } from "@espalier/trellis-runtime";
import {
  JournalService,
  MemoryService,
  readRun,
  resumeWorkflow,
  runWorkflow,
  WorkspaceService,
} from "@espalier/trellis-runtime/effect";
import { scriptedAgent } from "@espalier/trellis-runtime/testing";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Layer from "effect/Layer";
import * as TestClock from "effect/testing/TestClock";
import { expect, it } from "vitest";
import { project, scratch } from "../../../test-support/project.js";
import { untilAborted } from "./harness.js";

const journal = () => JournalService.sqlite({ path: join(scratch(), "journal.db") });
const asking = (agent, props) =>
  defineWorkflow({ name: "test" }, () => (
    <Task id="a" agent={agent} {...props}>
      Which colour is it?
    </Task>
  ));

function hanging() {
  let started = null;
  const called = new Promise((resolve) => {
    started = resolve;
  });
  const agent = scriptedAgent((request) =>
    request.task.attempt > 1 ? "Done" : Promise.all([untilAborted(request), started()]),
  );
  return { agent, called: Effect.promise(() => called) };
}

it("runs on the journal, workspace and memory that its layers provide", async () => {
  const { cwd, stateDir } = project();
  const trees = scratch();
  const agent = scriptedAgent(async ({ workspace }) => workspace());
  const program = Effect.gen(function* () {
    const { output } = yield* runWorkflow(asking(agent, { memory: { bank: "b", retain: "on-complete" } }), {
      cwd,
      stateDir,
      runId: "one",
    });
    const store = yield* MemoryService;
    return { output, report: yield* readRun("one"), memories: yield* Effect.promise(() => store.list({ bank: "b" })) };
  });
  const layers = Layer.mergeAll(
    journal(),
    WorkspaceService.git({ stateDir: trees }),
    MemoryService.sqlite({ path: join(scratch(), "m.db") }),
  );
  expect(await Effect.runPromise(Effect.provide(program, layers))).toMatchObject({
    output: expect.stringContaining(trees),
    report: { run: { status: "succeeded" } },
    memories: [{ metadata: { run: "one" } }],
  });
  expect(existsSync(stateDir)).toBe(false);
});

it("interrupts the run with its fiber, and fails with typed errors", async () => {
  const { agent, called } = hanging();
  const where = { stateDir: scratch(), runId: "one" };
  const program = Effect.gen(function* () {
    const fiber = yield* Effect.forkChild(runWorkflow(asking(agent), where));
    yield* Effect.andThen(called, Fiber.interrupt(fiber));
    const { run } = yield* readRun("one");
    const { code } = yield* Effect.flip(runWorkflow(asking(agent), where));
    return [run.status, code, (yield* resumeWorkflow(asking(agent), where)).output];
  });
  expect(await Effect.runPromise(Effect.provide(program, journal()))).toEqual(["interrupted", "run_exists", "Done"]);
});

it("goes by the fiber's clock", async () => {
  const { agent, called } = hanging();
  const program = Effect.gen(function* () {
    const fiber = yield* Effect.forkChild(runWorkflow(asking(agent), { stateDir: scratch() }));
    yield* Effect.andThen(called, TestClock.adjust("31 minutes"));
    return yield* Fiber.join(fiber);
  });
  expect(
    (await Effect.runPromise(Effect.provide(program, Layer.mergeAll(journal(), TestClock.layer())))).error.code,
  ).toBe("timeout");
});
