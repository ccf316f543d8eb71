import type { Command } from "commander";
import { lazily, portNumber } from "../../options.js";

export function addUiCommand(program: Command): void {
  program
    .command("ui")
    .description("serve a local page that launches, shows and steers runs")
    .option("--workflow <workflow>", '"trellis", or a workflow file', "trellis")
    .option("--port <n>", "default: 7420, or the next free one", portNumber)
    .option("--detach", "hand each launch to the workers of ESPALIER_DATABASE_URL")
    .action(lazily(async () => (await import("./serve.js")).serve));
}
