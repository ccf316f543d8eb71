import { expect, it } from "vitest";
import { ended, ending, eventsOf, proof, reportOf, task } from "../../../../test-support/run-events.js";
import { feedbackHeading } from "../feedback.js";
import { adviceFor } from "./advice.js";
import { Projection } from "./projection.js";
import { whyResumeCannotHelp } from "./refusals.js";
import { latestWordsOf } from "./request.js";
import { treeOf } from "./tree.js";

const adviceOn = (report, options) => adviceFor(report.run, treeOf(report), options);
const typesOn = (report, options) =>
  adviceOn(report, options).actions.map(({ type, secondary }) => (secondary ? `(${type})` : type));
const proven = [ending({ proof: proof() }), ended()];
const working = task("build", undefined, undefined, { kind: "agent" });

function reconciled(summary, ...events) {
  const projection = new Projection(eventsOf(events));
  projection.reconcile(summary);
  return projection.report();
}

it("offers a proven change until it is applied, and nothing once it is discarded", () => {
  const others = ["(recheck)", "(revise)"];
  expect(typesOn(reportOf(proven))).toEqual(["diff", "apply", "pull_request", ...others, "(discard)"]);
  const applied = reportOf(proven, { type: "run.applied", head: "c1" });
  expect(typesOn(applied)).toEqual(["diff", "pull_request", ...others, "(apply)", "(discard)"]);
  expect(typesOn(reportOf(proven, { type: "run.applied", head: "c0" }))).toContain("apply");
  expect(typesOn(reportOf(proven, { type: "run.discarded" }))).toEqual([]);
});

it("offers nothing to read or take for a head that changes no file", () => {
  const [advanced, end] = ended("trellis:final");
  const report = (files) => reportOf(ending({ reasons: ["No."] }), advanced, { ...end, files });
  expect(typesOn(report([]))).toEqual(["inspect", "(revise)", "(discard)"]);
  expect(adviceOn(report([{ path: "a" }])).actions).toContainEqual(
    expect.objectContaining({ type: "apply", force: true }),
  );
});

it("leaves a trial to its experiment, and lets it be applied only if it passed there", () => {
  const report = reportOf(proven);
  Object.assign(report.run, { workflow: "trial:shop", input: { experiment: "exp" } });
  expect(typesOn(report)).toEqual(["experiment", "diff"]);
  expect(typesOn(report, { trialPassed: true })).toContain("(apply)");
});

it("does not keep an experiment from resuming its trial with a higher budget", () => {
  const report = reportOf(ending({ status: "budget_exhausted" }), ended("trellis:final", "budget_exhausted"));
  Object.assign(report.run, { workflow: "trial:shop", input: { experiment: "exp" }, budget: { usd: 1 } });
  expect(whyResumeCannotHelp(report.run, treeOf(report), { budget: { usd: 2 } })).toBeUndefined();
});

it("says when a queued run is tried again after a quota", () => {
  const report = reconciled({ status: "running", queued: true }, { type: "run.queued", notBefore: 5000 });
  expect(adviceOn(report).cause).toMatchObject({ code: "queued", resetsAt: 5000 });
  expect(typesOn(report)).toEqual(["run_queue", "cancel", "(resume)", "(watch)"]);
});

it("tells a killed run from one that was told to stop, with the step and the time of its last work", () => {
  const later = { type: "question.answered", question: "q1", answer: "Yes", idle: true };
  expect(adviceOn(reconciled({ status: "interrupted" }, working, later)).cause).toMatchObject({
    code: "killed",
    message: expect.stringContaining("Its process ended during the step build"),
    step: { id: "build" },
    stoppedAt: 1000,
  });
  const stopped = reportOf(working, { type: "run.ended", status: "interrupted" });
  expect(adviceOn(stopped).cause).toMatchObject({ code: "interrupted", stoppedAt: 2000 });
});

it("leads a revision's row with its latest feedback", () => {
  const prompt = ["Fix the totals", "Round them", "Use cents"].join(`\n\n${feedbackHeading}\n`);
  expect(latestWordsOf({ workflow: "solve", input: { prompt } })).toBe("Revision: Use cents");
});
