/** @jsxImportSource @espalier/trellis-runtime */
import { mkdir, writeFile } from "node:fs/promises";
import { defineTool, defineWorkflow, Task } from "@espalier/trellis-runtime";
import { z } from "zod";
import { agentsFor } from "../agents.mjs";
import { script } from "./offline.mjs";

const { terra } = await agentsFor(script);

const fileTicket = defineTool({
  name: "file_ticket",
  description: "Files one ticket in the team's tracker.",
  input: z.object({ title: z.string() }),
  sideEffect: true,
  // The key names the file, so a retry that repeats this call files nothing twice.
  idempotent: true,
  async execute({ title }, { idempotencyKey }) {
    await mkdir("tickets", { recursive: true });
    await writeFile(`tickets/${idempotencyKey}.txt`, `${title}\n`);
    return { ticket: idempotencyKey };
  },
});

export default defineWorkflow({ name: "custom-tool", input: z.object({ prompt: z.string() }) }, ({ input }) => (
  <Task id="triage" agent={terra} tools={[fileTicket]} output={z.object({ filed: z.number() })}>
    {input.prompt} File a ticket for each, at most three, and say how many you filed.
  </Task>
));
