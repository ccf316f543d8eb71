import { defineTool, type ToolDefinition } from "@espalier/tool-context";
import { z } from "zod";
import { keyIn } from "../../engine/branch-state.js";
import { ask } from "../../engine/steering.js";
import { keyOf } from "../../journal/events.js";
import type { Asked, Question } from "../../journal/steering.js";
import type { PlacedNode, TrellisRun } from "./node.js";

const maxQuestionsPerCall = 5;
const input = z.object({ question: z.string().max(2000), fallback: z.string().max(2000) });

function askerKey({ enclosing }: TrellisRun, nodeKey: string): string {
  return keyOf({ id: nodeKey, iteration: keyIn(enclosing, nodeKey).iteration });
}

export function askerOf(
  trellis: TrellisRun,
  { key, assignment }: PlacedNode,
): Pick<Question, "node" | "trellis"> & { asker: string } {
  return { node: assignment.id, trellis: trellis.settings.id, asker: askerKey(trellis, key) };
}

export function questionsOf(trellis: TrellisRun, nodeKey: string): Asked[] {
  return trellis.run.history.steering.questions.filter(({ asker }) => asker === askerKey(trellis, nodeKey));
}

/** It never waits: an unattended run must not stall on a question. */
export function askTool(trellis: TrellisRun, placed: PlacedNode, to: Question["to"]): ToolDefinition {
  let asked = 0;
  return defineTool({
    name: "ask",
    description: `Records a question for ${to === "person" ? "the user" : "your author"}. No answer comes now: go on with your fallback.`,
    input,
    async execute({ question: text, fallback }) {
      if (text.trim() === "" || fallback.trim() === "")
        throw new Error("Give the question, and what you will do without an answer.");
      if (++asked > maxQuestionsPerCall) throw new Error(`A turn may ask ${maxQuestionsPerCall} questions.`);
      await ask(trellis.run, { text, fallback, to, ...askerOf(trellis, placed) });
      return "Recorded. Go on with your fallback.";
    },
  }) as ToolDefinition;
}
