import type { Command } from "commander";

export function addExperimentCommands(program: Command): void {
  program.command("experiment").description("compare settings on your own tasks");
}
