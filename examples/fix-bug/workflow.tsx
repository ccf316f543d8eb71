/** @jsxImportSource @espalier/trellis-runtime */
import { defineWorkflow, Sequence, Task, Trellis, trellisOutcome } from "@espalier/trellis-runtime";
import { z } from "zod";
import { agentsFor } from "../agents.mjs";
import { script } from "./offline.mjs";

const agents = await agentsFor(script);
const Note = z.object({ changelog: z.string() });

export default defineWorkflow({ name: "fix-bug", input: z.object({ prompt: z.string() }) }, ({ input }) => (
  <Sequence>
    <Trellis id="fix" prompt={input.prompt} agents={agents} checks={["npm test"]} outputs={{ result: Note }} />
    <Task id="changelog" run={({ output }) => `- ${output("fix", trellisOutcome(Note)).result.changelog}`} />
  </Sequence>
));
