// Builders of a run's events, for tests of what is shown of a run. Each task is a start and, given a result, an end.

import { Projection } from "@espalier/trellis-runtime/projection";

export function task(id, trellis, result, { kind = "runtime", iteration = 0 } = {}) {
  const meta = trellis && { trellis: { ...rootMeta, ...trellis } };
  const started = { type: "task.started", id, iteration, attempt: 1, kind, meta: meta ?? {} };
  if (kind === "agent") started.agent = meta?.trellis.role;
  return result ? [started, { type: "task.finished", id, iteration, status: "succeeded", ...result }] : [started];
}

const rootMeta = {
  id: "trellis",
  key: "trellis",
  node: "root",
  depth: 0,
  generation: 0,
  role: "sol",
  work: "synthesize",
};

/** An author's call, and the validation that accepted its reply. */
export const turn = (generation, reply, meta = {}, options = {}) => {
  const key = meta.key ?? "trellis";
  const phase = generation === 0 ? "initial" : "continuation";
  return [
    task(`${key}:author-${generation}`, { ...meta, phase, generation }, {}, { ...options, kind: "agent" }),
    task(
      `${key}:validation-${generation}`,
      { ...meta, phase: "validation", generation },
      { output: { ok: true, reply } },
      options,
    ),
  ];
};

export const check = (command, passed, tests) => ({
  command,
  passed,
  exitCode: passed ? 0 : 1,
  output: "raw output",
  report: tests && { tests, notLoaded: [], endedEarly: [], snapshotsWritten: [], complete: true },
});

export const round = (id, output, meta = {}) => task(id, { ...meta, phase: "check" }, { output });

export const proof = (more = {}) => ({
  level: "demonstrated",
  commit: "c1",
  review: null,
  ...Object.fromEntries(
    "fixed needNewCode broken lost stillFailing flaky skipped edited passOnBase reasons notes failures"
      .split(" ")
      .map((list) => [list, []]),
  ),
  ...more,
});

export const review = (more = {}) => ({
  passed: true,
  verdict: "pass",
  summary: "It does what was asked.",
  findings: [],
  acceptance: [],
  agent: "terra",
  independent: true,
  ...more,
});

/** The verdict if the outcome has a proof, and the final task. An outcome with reasons is unproven. */
export function ending(more = {}, meta = {}) {
  const { key = "trellis" } = meta;
  const reasons = more.reasons ?? more.proof?.reasons ?? [];
  const status = reasons.length > 0 ? "unproven" : "complete";
  const lists = { baseline: [], checks: [], testChanges: [], files: [] };
  const output = { status, summary: "Done.", reasons, restsOn: "checks", ...lists, ...more };
  const error = output.status === "complete" ? undefined : { code: output.status, message: reasons.join(" ") };
  return [
    more.proof
      ? task(`${key}:verdict`, { ...meta, phase: "check", verdict: true }, { output: { proof: more.proof } })
      : [],
    task(`${key}:final`, { ...meta, phase: "final" }, { output, error, status: error ? "failed" : "succeeded" }),
  ];
}

/** The end of a run that merged a change. With `failedIn`, the task of that id failed it. */
export const ended = (failedIn, code = "unproven") => [
  { type: "workspace.advanced", head: "c1" },
  {
    type: "run.ended",
    status: failedIn ? "failed" : "succeeded",
    error: failedIn && { code, message: "No.", task: failedIn },
  },
];

export const eventsOf = (...parts) =>
  [{ type: "run.started", workflow: "trellis" }, ...parts.flat(Number.POSITIVE_INFINITY)].map((event, seq) => ({
    runId: "one",
    seq: seq + 1,
    at: seq * 1000,
    ...event,
  }));

export const reportOf = (...parts) => new Projection(eventsOf(...parts)).report();
