import type { ZodType } from "zod";
import type { BranchState, Output } from "../engine/branch-state.js";
import { hasWithheld, restore } from "../engine/secrets.js";
import { EspalierError } from "../errors.js";
import { parseOrRefuse } from "../parse.js";
import { callAt } from "./children.js";
import type { Condition, Prompt, Scope } from "./elements.js";

/** Several times quicker than `structuredClone`, and it shares the strings. */
function copyOf(json: unknown): unknown {
  if (typeof json !== "object" || json === null) return json;
  if (Array.isArray(json)) return json.map(copyOf);
  return Object.fromEntries(Object.entries(json).map(([key, part]) => [key, copyOf(part)]));
}

/**
 * `place` says where the reader is, for errors. A reader gets the secrets that were withheld from an output, unless it
 * `writesText` for an agent or a person. Such text would lose them anyway, so a resume need not have them at hand.
 */
export function scopeOf(state: BranchState, place: string, { writesText = false } = {}): Scope {
  function find(id: string): Output | undefined {
    let holder: BranchState | undefined = state;
    while (holder && !holder.outputs.has(id)) holder = holder.parent;
    return holder?.outputs.get(id);
  }

  function outputMaybe(id: string, schema?: ZodType): unknown {
    const found = find(id);
    if (!found || "absent" in found) return undefined;
    const what = `The output of "${id}", as ${place} reads it,`;
    const marksWillDo = writesText && hasWithheld(found.json) && (schema?.safeParse(found.json).success ?? true);
    // A copy, so that one reader cannot change what the next one sees.
    const json = copyOf(marksWillDo ? found.json : restore(found.json, what));
    return schema ? parseOrRefuse(schema, json, { what, code: "invalid_workflow" }) : json;
  }

  function output(id: string, schema?: ZodType): unknown {
    const found = find(id);
    if (found && "json" in found) return outputMaybe(id, schema);
    const why = found
      ? `that task ${found.absent}. Use outputMaybe where it may have none.`
      : "nothing with that id finishes before it. Check the id, and put that task earlier in a <Sequence>: a parallel sibling's output cannot be read.";
    throw new EspalierError("output_not_ready", `${place} reads the output of "${id}", but ${why}`);
  }
  return { iteration: state.enclosing.loops.at(-1) ?? 0, output, outputMaybe };
}

export function holds(condition: Condition, state: BranchState, place: string): boolean {
  const verdict: unknown =
    typeof condition === "function" ? callAt(place, () => condition(scopeOf(state, place))) : condition;
  // A promise is always truthy, so an async condition would quietly always hold.
  if (verdict instanceof Promise)
    throw new EspalierError("invalid_workflow", `${place} is async. Do that work in <Task run>, and read its output.`);
  return Boolean(verdict);
}

export function promptText(prompt: Prompt, scope: Scope): string {
  if (prompt === null || prompt === undefined || typeof prompt === "boolean") return "";
  if (typeof prompt === "function") return promptText(prompt(scope), scope);
  if (Array.isArray(prompt)) return prompt.map((part) => promptText(part, scope)).join("");
  if (typeof prompt !== "object") return String(prompt);
  throw new Error("its prompt holds an object. Turn that into text first, as with JSON.stringify.");
}
