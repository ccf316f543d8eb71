/** @jsxImportSource @espalier/trellis-runtime */
import { defineWorkflow, Loop, Task } from "@espalier/trellis-runtime";
import { z } from "zod";
import { agentsFor } from "../agents.mjs";
import { script } from "./offline.mjs";

const { luna, terra } = await agentsFor(script);
const Work = z.object({ summary: z.string() });
const Review = z.object({ approved: z.boolean(), findings: z.array(z.string()) });

export default defineWorkflow({ name: "review-loop", input: z.object({ prompt: z.string() }) }, ({ input }) => (
  <Loop maxIterations={3} until={({ output }) => output("review", Review).approved}>
    <Task id="implement" agent={luna} output={Work} edits>
      {input.prompt}
      {({ outputMaybe }) => outputMaybe("review", Review)?.findings.map((finding) => `\nA reviewer found: ${finding}`)}
    </Task>
    <Task id="review" agent={terra} output={Review}>
      {({ output }) =>
        `Review the change made for: ${input.prompt}\nIts author says: ${output("implement", Work).summary}`
      }
    </Task>
  </Loop>
));
