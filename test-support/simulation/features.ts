// Which parts of the product a run went through.

import { keyOf } from "./life.js";

const metaOf = (task) => task.descriptor.meta.trellis ?? {};

/** Whether a task is a round of checks, a review, a verdict, or the outcome that follows them. */
export const isOfProof = (task) => ["check", "review", "final"].includes(metaOf(task).phase);

function roundFeatures(task, { stored }) {
  const { on, rerun } = task.output;
  // A round that a crash cut short may reuse its own first attempt. That does not count.
  const ran = stored.some((event) => event.type === "task.progress" && keyOf(event) === keyOf(task));
  const reused = task.output.reused && !ran;
  if (metaOf(task).strategy === "final-checks") return [`final_checks_${on}`];
  return [`${on}${rerun ? "_rerun" : ""}${reused ? "_reused" : ""}`];
}

function reviewFeatures(task, { stored, tasks }) {
  const { id, generation } = metaOf(task);
  const own = tasks.filter((other) => metaOf(other).id === id && other.iteration === task.iteration);
  const isSecond = own.some((other) => metaOf(other).phase === "review" && metaOf(other).generation < generation);
  const endsProgram = own.some(
    (other) => metaOf(other).depth === 0 && metaOf(other).generation === generation && other.output?.outcome?.final,
  );
  const codes = stored.flatMap((event) => (event.error && keyOf(event) === keyOf(task) ? event.error.code : []));
  return [
    ...[task.output?.verdict, ...codes].flatMap((what) => (what ? `review_${what}` : [])),
    isSecond && "second_review",
    endsProgram && "final_program",
  ];
}

function verdictFeatures({ output: { proof } }) {
  const holds = proof.level !== "failed";
  return [
    `level_${proof.level}`,
    holds && !proof.review && "review_off",
    holds && proof.stillFailing.length > 0 && "allowed_failure",
    proof.flaky.length > 0 && "flaky",
    proof.reasons.some((reason) => reason.startsWith("The review node")) && "failed_review_node",
  ];
}

function proofFeatures(task, played) {
  const { phase, verdict, strategy = "trellis" } = metaOf(task);
  if (phase === "review") return reviewFeatures(task, played);
  if (!task.output) return [];
  if (phase === "final") return [`${strategy.replace("-", "_")}_${task.output.status}`];
  return verdict ? verdictFeatures(task) : roundFeatures(task, played);
}

function solveFeatures(task) {
  const { id, strategy, phase, node } = metaOf(task);
  if (id?.endsWith("/plan") && task.descriptor.kind === "agent") return `solve_plan_${phase}`;
  if (strategy !== "solve") return [];
  return [
    phase === "worker" && node.startsWith("rival") && "solve_rival",
    phase === "worker" && node.endsWith("-again") && "solve_second_try",
    task.id.endsWith("withdrawn") && "solve_withdrawn",
  ];
}

/** A part of a proof or of a Solve counts only if a crash landed in its task. */
export function featuresOf(played) {
  const { stored, tasks, crashes } = played;
  const metas = tasks.flatMap((task) => task.descriptor.meta.trellis ?? []);
  const hit = tasks.filter((task) => crashes.some((point) => isPointOf(task, point)));
  return [
    ...stored.map((event) => event.type),
    ...stored.flatMap((event) => event.error?.code ?? event.output?.code ?? []),
    ...metas.map((meta) => (meta.merge ? "merge" : meta.phase)),
    metas.some((meta) => meta.depth > 0 && meta.phase === "initial") && "nested_author",
    tasks.some((task) => task.iteration > 0) && "loop",
    ...hit.filter(isOfProof).flatMap((task) => proofFeatures(task, played)),
    ...hit.flatMap(solveFeatures),
  ].filter(Boolean);
}

export const isPointOf = (task, point) => point.includes(` ${keyOf(task)} `);
