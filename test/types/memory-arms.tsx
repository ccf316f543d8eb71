/** @jsxImportSource @espalier/trellis-runtime */
// The documented forms of a memory experiment. They are compiled, and run by memory.test.tsx.

import { MemoryTrellis, Trellis, type TrellisProps } from "@espalier/trellis-runtime";

export function arms({ sol, fable, terra, luna }: TrellisProps["agents"]) {
  const outputs = {};
  const trellisProps = {
    prompt: "Build the requested result and prove it works.",
    agents: { sol, fable, terra, luna },
  };
  return {
    full: (
      <MemoryTrellis
        memory={{
          bank: "project-checkout",
          tags: ["experiment:learn"],
          recall: "auto",
          budget: "mid",
          maxTokens: 2048,
          retain: "on-complete",
          tools: true,
        }}
        prompt="Build the requested result and prove it works."
        agents={{ sol, fable, terra, luna }}
        outputs={outputs}
        maxConcurrency={4}
      />
    ),
    baseline: <Trellis {...trellisProps} />,
    recallOnly: (
      <MemoryTrellis
        {...trellisProps}
        memory={{
          bank: "project-checkout",
          tags: ["experiment:recall-only"],
          recall: "auto",
          retain: "off",
          tools: false,
        }}
      />
    ),
    learn: (
      <MemoryTrellis
        {...trellisProps}
        memory={{
          bank: "project-checkout",
          tags: ["experiment:learn"],
          recall: "auto",
          retain: "on-complete",
          tools: true,
        }}
      />
    ),
  };
}
