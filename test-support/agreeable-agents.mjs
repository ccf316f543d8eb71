// Agents that give the simplest reply that fits whatever they are asked.

import { appendFileSync } from "node:fs";
import { z } from "zod";
import { complete } from "./replies.mjs";

function sample({ type, properties = {}, items, enum: choices }) {
  if (choices) return choices[0];
  if (type === "object")
    return Object.fromEntries(Object.entries(properties).map(([key, part]) => [key, sample(part)]));
  return type === "array" ? [sample(items)] : { string: "text", boolean: true, number: 1, integer: 1 }[type];
}

async function generate({ schema, task, workspace }) {
  const described = z.toJSONSchema(schema, { io: "input" });
  if (!task.meta.trellis) return { output: sample(described) };
  // A Solve never succeeds without a change.
  if (task.meta.trellis.strategy === "solve" && task.meta.trellis.phase === "worker")
    appendFileSync(`${await workspace()}/NOTES.md`, "Done.\n");
  const result = described.properties.outcome.oneOf.find((outcome) => outcome.properties.result)?.properties.result;
  return { output: complete(task.meta.trellis, result && { result: sample(result) }) };
}

export const agents = Object.fromEntries(["sol", "fable", "terra", "luna"].map((id) => [id, { id, generate }]));
