/** @jsxImportSource @espalier/trellis-runtime */
import { defineWorkflow, Solve } from "@espalier/trellis-runtime";
import { z } from "zod";
import { agentsFor } from "../agents.mjs";
import { script } from "./offline.mjs";

const agents = await agentsFor(script);

export default defineWorkflow({ name: "rivals", input: z.object({ prompt: z.string() }) }, ({ input }) => (
  <Solve prompt={input.prompt} agents={agents} checks={["npm test"]} rivals={3} />
));
