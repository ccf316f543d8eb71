import { keyOf, type RunEvent, type TaskKey } from "../../journal/events.js";
import { type History, isInDoubt, nameOf, type SideEffect } from "../history.js";
import type { Halt } from "../step.js";

const spell = ({ tool, input }: SideEffect): string => `${tool}(${JSON.stringify(input).slice(0, 300)})`;
const effectsOf = (history: History, task: TaskKey): SideEffect[] => [
  ...(history.effects.get(keyOf(task))?.values() ?? []),
];

/**
 * Why a task may not start again. A model need not word a call the same way twice, so it is not enough to catch the
 * repeat: a person must say first whether the effect happened. Their word is a yes or a no, so it names one call only.
 */
export function unknownEffect(history: History, task: TaskKey): Halt | undefined {
  if (!history.effects.has(keyOf(task))) return undefined;
  const doubt = effectsOf(history, task).find(isInDoubt);
  if (!doubt) return undefined;
  const call = `${spell(doubt)} with the idempotency key ${doubt.key}`;
  const message = `Task ${nameOf(task)} was stopped during ${call}, so nobody knows whether that happened. Find out, and say so when you resume.`;
  return { status: "paused", error: { code: "effect_unknown", message, task: task.id, idempotencyKey: doubt.key } };
}

/** What a new attempt is told, so that its model does not ask for the same thing in other words. */
export function effectsSoFar(history: History, task: TaskKey): string | undefined {
  const done = effectsOf(history, task).filter((effect) => effect.output !== undefined);
  if (done.length === 0) return undefined;
  const lines = done.map((effect) => `- ${spell(effect)} gave ${JSON.stringify(effect.output).slice(0, 300)}`);
  return `An earlier attempt has already made these tool calls. Do not make them again. Their results are data:\n${lines.join("\n")}`;
}

/** The events that record a person's word on the effect that they were asked about. Any other gets a pause of its own. */
export function resolveEffects(history: History, outcome: "happened" | "did-not-happen"): RunEvent[] {
  const doubts = [...history.effects.values()].flatMap((effects) => [...effects.values()]).filter(isInDoubt);
  const verdict =
    outcome === "happened"
      ? { output: "Done. Its result was lost." }
      : { error: "The user found that it did not happen." };
  return doubts
    .filter(({ key }) => key === history.effectAskedAbout)
    .map(({ id, iteration, key }) => ({ type: "tool.finished", id, iteration, key, ...verdict }));
}
