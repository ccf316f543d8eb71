import { limitsSchema, readReply } from "@espalier/trellis-ir";

export const assignment = (more = {}) => ({
  id: "root",
  role: "sol",
  work: "synthesize",
  goal: "Fix it",
  acceptance: [{ id: "goal", requirement: "The goal is fully met." }],
  ...more,
});

export const rules = ({ limits = {}, ...more } = {}) => ({
  limits: limitsSchema.parse(limits),
  maxConcurrency: 4,
  depth: 0,
  generation: 0,
  remaining: 31,
  agentIds: { sol: ["sol"], fable: ["fable"], terra: ["terra"], luna: ["luna"] },
  ...more,
});

export const read = (reply, more) =>
  readReply(typeof reply === "string" ? { text: reply } : { output: reply }, {
    assignment: assignment(),
    rules: rules(more),
  });

export const problems = (reading) => (reading.diagnostics ?? []).map(({ code, path }) => `${code} ${path}`.trim());
