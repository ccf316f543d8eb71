import { extractGraph } from "@espalier/trellis-runtime";
import { graphAsMermaid, graphAsText } from "../display/graph.js";
import { print, printJson, reserveStdout } from "../display/terminal.js";
import { type InputFlags, readInput } from "../input/workflow-input.js";
import { loadConfig } from "../project/config.js";
import { launchFor, loadWorkflow } from "../project/launch.js";

export async function graph(name: string, flags: InputFlags & { format: string; json?: boolean }): Promise<number> {
  reserveStdout();
  const cwd = process.cwd();
  const launch = launchFor(name, {});
  const workflow = await loadWorkflow(launch, launch.kind === "trellis" ? await loadConfig(cwd) : {}, cwd);
  const extracted = extractGraph(workflow, { input: await readInput(flags) });
  if (flags.json || flags.format === "json") printJson(extracted);
  else print(flags.format === "mermaid" ? graphAsMermaid(extracted) : graphAsText(extracted));
  return 0;
}
