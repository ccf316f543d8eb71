// A workflow for the command: any shape, and then a task that fails until the file "open" exists.

import { existsSync } from "node:fs";
import { defineWorkflow, Task } from "@espalier/trellis-runtime";
import { chain, chatter, fanout } from "./shapes.mjs";
import { callsSoFar } from "./work.mjs";

const shapes = { chain, chatter, fanout };

function gate({ output }) {
  if (!existsSync("open")) throw new Error("The gate is shut.");
  return { calls: callsSoFar(), answer: output("answer") };
}

export default defineWorkflow({ name: "gated" }, ({ input }) => [
  shapes[input.shape](input.size),
  Task({ id: "gate", run: gate, retries: 0 }),
]);
