/** @jsxImportSource @espalier/trellis-runtime */
import { defineWorkflow, Prove, Task } from "@espalier/trellis-runtime";
import { z } from "zod";
import { agentsFor } from "../agents.mjs";
import { script } from "./offline.mjs";

const { luna, terra } = await agentsFor(script);

export default defineWorkflow({ name: "prove", input: z.object({ prompt: z.string() }) }, ({ input }) => (
  <Prove id="proof" request={input.prompt} checks={["npm test"]} reviewer={terra} require="demonstrated">
    <Task id="test" agent={luna} edits>
      Write a failing test for this request, and change nothing else: {input.prompt}
    </Task>
    <Task id="implement" agent={luna} edits>
      Make the new test pass: {input.prompt}
    </Task>
  </Prove>
));
