import type { ZodType } from "zod";
import type { Lane } from "../engine/lane.js";
import { EspalierError } from "../errors.js";
import { parseOrRefuse } from "../parse.js";
import type { Scope } from "./elements.js";

/** `place` says where the reader is, for errors. */
export function scopeOf(lane: Lane, place: string): Scope {
  function output(id: string, schema?: ZodType): unknown {
    let holder: Lane | undefined = lane;
    while (holder && !holder.outputs.has(id)) holder = holder.parent;
    if (!holder) {
      throw new EspalierError(
        "output_not_ready",
        `${place} reads the output of "${id}", but nothing with that id finishes before it. Check the id, and put that task earlier in a <Sequence>: a parallel sibling's output cannot be read.`,
      );
    }
    // A copy, so that one reader cannot change what the next one sees.
    const json = structuredClone(holder.outputs.get(id));
    const what = `The output of "${id}", as ${place} reads it,`;
    return schema ? parseOrRefuse(schema, json, { what, code: "invalid_workflow" }) : json;
  }
  return { iteration: lane.iteration, output };
}
