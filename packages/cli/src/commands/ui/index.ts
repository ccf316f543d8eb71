import { type Command, InvalidArgumentError } from "commander";
import { lazily } from "../../options.js";

function portNumber(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError("Give a port up to 65535, or 0 for any free one.");
  return Number(text);
}

export function addUiCommand(program: Command): void {
  program
    .command("ui")
    .description("serve a local page that launches, shows and steers runs")
    .option("--workflow <workflow>", '"trellis", or a workflow file', "trellis")
    .option("--port <n>", "default: 7420, or the next free one", portNumber)
    .action(lazily(async () => (await import("./serve.js")).serve));
}
