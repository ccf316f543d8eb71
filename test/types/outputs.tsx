/** @jsxImportSource @espalier/trellis-runtime */
// Only compiled, against the built declarations. Each expected error shows that a type is not `any`.

import {
  type Agent,
  Branch,
  defineTool,
  defineWorkflow,
  Loop,
  runWorkflow,
  type Scope,
  Task,
  trellisOutcome,
} from "@espalier/trellis-runtime";
import { z } from "zod";

declare const agent: Agent;
const Count = z.object({ count: z.number() });

const tool = defineTool({
  name: "add",
  description: "Adds",
  input: Count,
  execute: ({ count }, { idempotencyKey }) => idempotencyKey.repeat(count),
});

function Reader({ of }: { of: string }, { output, outputMaybe }: Scope) {
  output(of, Count).count satisfies number;
  output(of, trellisOutcome(Count)).result.count satisfies number;
  output(of, trellisOutcome()).checks[0]?.passed satisfies boolean | undefined;
  // @ts-expect-error
  output(of, trellisOutcome(Count)).result.count satisfies string;
  // @ts-expect-error
  outputMaybe(of, Count).count;
  return null;
}

const workflow = defineWorkflow({ name: "types", input: z.object({ n: z.number() }), output: Count }, ({ input }) => (
  <Loop maxIterations={input.n} until={({ output }) => output("a", Count).count > 1}>
    <Task id="a" agent={agent} tools={[tool]} output={Count}>
      Count to {input.n} {({ iteration }) => iteration}
    </Task>
    <Branch if={({ iteration }) => iteration > 0} then={<Reader of="a" />} />
    <Task id="b" output={Count} run={() => ({ count: 1 })} />
    {/* @ts-expect-error */}
    <Task id="c" output={Count} run={() => ({ count: "1" })} />
    {/* @ts-expect-error */}
    <Task id="d" agent={agent} />
  </Loop>
));

const result = await runWorkflow(workflow, { input: { n: 1 } });
if (result.status === "succeeded") result.output.count satisfies number;
// @ts-expect-error
result.output.count;
// @ts-expect-error
await runWorkflow(workflow, { input: { n: "1" } });
