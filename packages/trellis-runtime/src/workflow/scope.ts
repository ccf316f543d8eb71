import type { ZodType } from "zod";
import type { Lane, Output } from "../engine/lane.js";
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

/** `place` says where the reader is, for errors. */
export function scopeOf(lane: Lane, place: string): Scope {
  function find(id: string): Output | undefined {
    let holder: Lane | undefined = lane;
    while (holder && !holder.outputs.has(id)) holder = holder.parent;
    return holder?.outputs.get(id);
  }

  function outputMaybe(id: string, schema?: ZodType): unknown {
    const found = find(id);
    if (!found || "absent" in found) return undefined;
    // A copy, so that one reader cannot change what the next one sees.
    const json = copyOf(found.json);
    const what = `The output of "${id}", as ${place} reads it,`;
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
  return { iteration: lane.frame.loops.at(-1) ?? 0, output, outputMaybe };
}

export function holds(condition: Condition, lane: Lane, place: string): boolean {
  const verdict: unknown =
    typeof condition === "function" ? callAt(place, () => condition(scopeOf(lane, place))) : condition;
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
