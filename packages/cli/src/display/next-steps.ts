import { type Action, commandFor } from "@espalier/trellis-runtime/projection";
import { table } from "./format.js";
import { oneLine } from "./terminal.js";

/** The obvious next steps, each as a command with its purpose. */
export function nextLines(runId: string, actions: readonly Action[]): string[] {
  const rows = actions.flatMap((action) => {
    if (action.secondary) return [];
    const command = oneLine(commandFor(runId, action), 1000);
    const step = [command, `# ${action.reason}`];
    return action.type === "approve" ? [step, [`${command} --reject "why"`, "# turn it down"]] : [step];
  });
  return table(rows);
}
