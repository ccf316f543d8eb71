import { type Command, InvalidArgumentError } from "commander";
import { lazily, portNumber, slots } from "../../options.js";

function seconds(text: string): number {
  if (!/^\d{1,6}$/.test(text)) throw new InvalidArgumentError("Give a whole number of seconds.");
  return Number(text);
}

export function addClusterCommands(program: Command): void {
  program
    .command("worker")
    .description("take detached runs from the database, and run them in this clone")
    .option("--runs <n>", "how many runs it holds at once", slots, 4)
    .option("--port <n>", "serve /healthz, /readyz and /metrics on this port", portNumber)
    .option("--host <address>", "the address for --port (default: 127.0.0.1)")
    .option("--drain-seconds <n>", "how long runs may go on after SIGTERM, before they are handed back", seconds, 600)
    .action(lazily(async () => (await import("./worker.js")).worker));
  program
    .command("worker-run", { hidden: true })
    .action(lazily(async () => (await import("./worker-run.js")).workerRun));
  program
    .command("copy-to-postgres")
    .description("copy this project's SQLite runs and memory to ESPALIER_DATABASE_URL")
    .action(lazily(async () => (await import("./copy.js")).copyToPostgres));
}
