// The agents of the examples: yours, or with OFFLINE=1 scripted ones that follow the example's offline.mjs.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { detectAgents, waysToGetAgents } from "@espalier/agents";
import { scriptedAgent } from "@espalier/tool-context/testing";

/** `script` gives the steps for a prompt and the name of its node: any `{ write }` and `{ tool }`, then one `{ reply }`. */
function following(script) {
  return async ({ prompt, task, tools, workspace }) => {
    const steps = script(prompt, task.meta.trellis?.node);
    for (const { write, tool } of steps) {
      if (write) await writeFile(join(await workspace(), write.path), write.text);
      if (tool) await tools[tool.name].execute(tool.input);
    }
    return steps.at(-1).reply;
  };
}

export async function agentsFor(script) {
  if (process.env.OFFLINE) {
    const scripted = (role) => scriptedAgent(following(script), { id: `scripted:${role}` });
    return { sol: scripted("sol"), fable: scripted("fable"), terra: scripted("terra"), luna: scripted("luna") };
  }
  const detected = await detectAgents({ env: process.env });
  if (!detected) throw new Error(`${waysToGetAgents}\nOr set OFFLINE=1 for scripted agents.`);
  return detected.agents;
}
