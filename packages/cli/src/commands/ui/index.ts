import { isIP } from "node:net";
import { type Command, InvalidArgumentError } from "commander";
import { lazily, portNumber } from "../../options.js";

function ipAddress(text: string): string {
  if (!isIP(text)) throw new InvalidArgumentError("Give an IP address, such as 0.0.0.0.");
  return text;
}

export function addUiCommand(program: Command): void {
  program
    .command("ui")
    .description("serve a local page on which you start, review and steer runs")
    .option("--workflow <workflow>", 'launch "trellis" or a workflow file (default: a request, as "run" does)')
    .option("--port <n>", "default: 7420, or the next free one", portNumber)
    .option("--host <address>", "where it listens, for a container (default: 127.0.0.1)", ipAddress)
    .option("--detach", "hand each launch to the workers of ESPALIER_DATABASE_URL")
    .option("--pull", "with --detach: start each launch from the newest commit of the upstream branch")
    .action(lazily(async () => (await import("./serve.js")).serve));
}
