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

async function generate({ schema, task, workspace, edits }) {
  const described = z.toJSONSchema(schema, { io: "input" });
  const { trellis } = task.meta;
  // Neither a Solve nor a Prove succeeds without a change.
  if (edits && (!trellis || trellis.strategy === "solve")) appendFileSync(`${await workspace()}/NOTES.md`, "Done.\n");
  if (!trellis) return { output: sample(described) };
  const result = described.properties.outcome.oneOf.find((outcome) => outcome.properties.result)?.properties.result;
  return { output: complete(trellis, result && { result: sample(result) }) };
}

export const agents = Object.fromEntries(["sol", "fable", "terra", "luna"].map((id) => [id, { id, generate }]));

/** The same agents at a cent a call, for runs with a budget. */
const usage = { inputTokens: 100, outputTokens: 10, usd: 0.01 };
const priced = (id) => ({ id, priced: true, generate: async (request) => ({ ...(await generate(request)), usage }) });
export const pricedAgents = Object.fromEntries(Object.keys(agents).map((id) => [id, priced(id)]));
