import { expect, it } from "vitest";
import { instructionsFor, whyGiveUp } from "./takeover.js";

const events = (...types) => types.map((type) => ({ type }));
const deaths = (count) => Array(count).fill(["run.resumed", "task.started"]).flat();

it("gives up on a run that keeps losing its owners, but not on one that gets on or is handed back", () => {
  expect(whyGiveUp(events(...deaths(4)), 5)).toBeUndefined();
  expect(whyGiveUp(events(...deaths(5)), 6)).toContain("5 workers in a row");
  for (const progress of ["task.finished", "run.ended"])
    expect(whyGiveUp(events(...deaths(4), progress, ...deaths(4)), 9)).toBeUndefined();
  expect(whyGiveUp([], 100)).toBeUndefined();
  expect(whyGiveUp([], 101)).toContain("100 times");
});

it("does not take a person's word on old effects for those of a later crash", () => {
  const order = { runId: "one", after: 3, unknownEffects: "happened", acceptChanges: true };
  expect(instructionsFor(order, events("question.answered"))).toEqual({
    unknownEffects: "happened",
    acceptChanges: true,
  });
  expect(instructionsFor(order, events("run.resumed"))).toEqual({});
});
