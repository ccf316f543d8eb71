// What must hold of a run however often it crashed, and what must equal the undisturbed run.

import { expect } from "vitest";
import { request } from "./agents.js";
import { keyOf } from "./life.js";
import { settingsFor } from "./workflow.js";

const sorted = (items) => items.map((item) => JSON.stringify(item)).sort();
/** A commit's id depends on the second in which it was made. */
const timeless = (value) =>
  JSON.parse(
    JSON.stringify(value ?? null).replace(/("(?:commit|base|head|ref|restored|originalTests|newTests)":")[^"]+/g, "$1"),
  );
/** A round of checks records how long it took, and a baseline that a crash cut short may find its own result in the cache. */
const steadyPartOf = (output) =>
  output?.on ? { ...output, durationMs: undefined, reused: output.on !== "baseline" && output.reused } : output;

/** Without what rightly differs: notes that siblings had saved by then, and word of an earlier attempt's tool calls. */
const essenceOf = ({ id, iteration }, prompt = "") =>
  prompt
    .replace(`You asked "May ${id} in round ${iteration} go on?". No answer yet.\n`, "")
    .replace(/From the user.*\n<user_words>\n<\/user_words>(\n\n)?/, "")
    .replace(/<memory_context>.*<\/memory_context>/s, "")
    .replace(/\b[\da-f]{40}\b/g, "")
    // The agents take such edits back, so word of them changes nothing either.
    .replace(/An earlier attempt at this has left its edits in place.*/, "")
    .replace(/An earlier attempt has already made these tool calls.*/s, "")
    .trim();

/** The calls that came to an end on record. A resume is meant to try a failure that ends the run, or a quota, again. */
function endedCalls({ stored, tasks }) {
  const retried = new Set(stored.filter((event) => event.retryOnResume).map(keyOf));
  const ends = stored.filter((event) => event.type === "task.finished" || event.retryInMs !== undefined);
  const codesOf = (key) => ends.filter((end) => keyOf(end) === key).map((end) => end.error?.code ?? end.status);
  return Object.fromEntries(tasks.map(keyOf).map((key) => [key, retried.has(key) ? [] : codesOf(key)]));
}

/** All that a person could see of a run, but for its times, its cost and its number of attempts. */
export function outcomeOf(played) {
  const { run, tasks, tree, memories, corrections, effects } = played;
  const { status, output, error, files, unmerged = [] } = run;
  const essence = ({ status, output, error, descriptor, attempts }) =>
    timeless({
      status,
      output: steadyPartOf(output),
      error,
      descriptor,
      prompt: essenceOf(descriptor, attempts.at(-1).prompt),
    });
  return {
    result: timeless({ status, output, error, files, unmerged: sorted(timeless(unmerged)) }),
    tree,
    tasks: Object.fromEntries(tasks.map((task) => [keyOf(task), essence(task)])),
    endedCalls: endedCalls(played),
    memories: sorted(
      memories.map(({ id, text, tags, metadata: { session: _, ...origin } }) => [id, text, tags, origin]),
    ),
    corrections,
    cacheEntries: played.cached.size,
    questions: sorted(run.questions.map(({ asker, text, answer }) => [asker, text, answer])),
    approvals: sorted(run.approvals.map(({ task, decision }) => [task, decision])),
    effects: sorted([...new Map(effects.map(({ key, name, text }) => [key, [name, text]])).values()]),
  };
}

/** The calls that agents received, and the starts of tasks such as rounds of checks, that came after their task's end. */
function repeatedWork({ calls, events }) {
  const starts = events.flatMap((event, after) => (event.type === "task.started" ? { key: keyOf(event), after } : []));
  return [...calls, ...starts].filter(({ key, after }) => {
    const latest = events
      .slice(0, after)
      .findLast((event) =>
        (event.type === "task.finished" ? [event] : (event.discarded ?? [])).map(keyOf).includes(key),
      );
    return latest?.type === "task.finished" && !latest.retryOnResume;
  });
}

function expectFuelHeld({ tasks, stored }) {
  // A resume sets aside all that followed the first node to crash or run out of budget, be it finished or not.
  const raised = stored.findLastIndex((event) => event.discarded?.length > 0);
  const since = new Set(stored.slice(raised + 1).map(keyOf));
  const isFinal = (task) =>
    stored.findLast((event) => event.type === "task.finished" && keyOf(event) === keyOf(task))?.retryOnResume !==
      true && ["succeeded", "failed"].includes(task.status);
  const current = tasks.filter(
    (task) => task.descriptor.meta.trellis && task.status !== "discarded" && (since.has(keyOf(task)) || isFinal(task)),
  );
  for (const final of current.filter((task) => task.descriptor.meta.trellis.phase === "final" && task.output.fuel)) {
    const turns = current.filter(({ iteration, descriptor: { kind, meta } }) => {
      const isOwn = meta.trellis.id === final.descriptor.meta.trellis.id && iteration === final.iteration;
      const isTurn = kind === "agent" && meta.trellis.phase !== "review";
      return isOwn && isTurn && ["sol", "fable"].includes(meta.trellis.role);
    });
    expect(turns.length, "turns taken").toBe(final.output.fuel.spent);
    expect(turns.length, "turns taken").toBeLessThanOrEqual(final.output.fuel.allocated);
  }
}

/** A budget may be passed by one request for each call that a crash cut short, and by no more. */
function expectBudgetHeld(scenario, { run, tasks, requests, requestsBeforeRaise = requests }) {
  const attempts = tasks.flatMap((task) => (task.descriptor.kind === "agent" ? task.attempts : []));
  const cutShort = attempts.filter((attempt) => attempt.endedAt === undefined).length;
  const unreported = requests - run.spend.inputTokens / request.tokens;
  expect(unreported, "requests missing from the spend").toBeGreaterThanOrEqual(0);
  expect(unreported, "requests missing from the spend").toBeLessThanOrEqual(cutShort);
  for (const [measure, limit] of Object.entries(settingsFor(scenario).budget ?? {}))
    expect((requestsBeforeRaise - unreported) * request[measure], `${measure} spent`).toBeLessThanOrEqual(limit);
}

export function expectSound(scenario, played) {
  const { stored, events, effects, undelivered } = played;
  const types = (list) => list.map(({ type }) => type);
  const { status, error } = played.run;
  expect(status === "succeeded" || (status === "failed" && error.task && !error.refused), error?.message).toBe(true);
  expect(types(stored), "the journal").toEqual(types(events));
  expect(repeatedWork(played), "finished work that was done again").toEqual([]);
  expect(played.finalFailures, "checks that fail on the head of a run that succeeded").toEqual([]);
  const posts = effects.filter(({ name }) => name === "post").map(({ key }) => key);
  expect(posts, "effects that may not repeat").toEqual([...new Set(posts)]);
  expect(undelivered, "undelivered memories").toEqual([]);
  expectFuelHeld(played);
  expectBudgetHeld(scenario, played);
}
