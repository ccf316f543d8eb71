/** @jsxImportSource @espalier/trellis-runtime */
import { defineWorkflow, Parallel, type Scope, Sequence, Task } from "@espalier/trellis-runtime";
import { z } from "zod";
import { agentsFor } from "../agents.mjs";
import { script } from "./offline.mjs";

const { luna, terra } = await agentsFor(script);
const Plan = z.object({ questions: z.array(z.string()).min(1).max(5) });
const Finding = z.object({ answer: z.string(), files: z.array(z.string()) });

const findings = ({ output, outputMaybe }: Scope) =>
  output("plan", Plan).questions.map((question, index) => ({ question, ...outputMaybe(`answer-${index}`, Finding) }));

export default defineWorkflow(
  { name: "research", input: z.object({ prompt: z.string() }), output: Finding },
  ({ input }) => (
    <Sequence>
      <Task id="plan" agent={terra} output={Plan}>
        Break this question about the repository into at most five smaller ones: {input.prompt}
      </Task>
      <Parallel maxConcurrency={3}>
        {({ output }) =>
          output("plan", Plan).questions.map((question, index) => (
            <Task key={question} id={`answer-${index}`} agent={luna} output={Finding} continueOnFail cache>
              Read the repository and answer: {question}
            </Task>
          ))
        }
      </Parallel>
      <Task id="report" agent={terra} output={Finding}>
        {(scope) => `Combine these findings to answer: ${input.prompt}\n${JSON.stringify(findings(scope))}`}
      </Task>
    </Sequence>
  ),
);
