// This file loads before every command, `--help` included. All else is imported on first use.

import { createRequire } from "node:module";
import { Command, CommanderError, Option } from "commander";
import { CommandError } from "./command-error.js";
import { addClusterCommands } from "./commands/cluster/index.js";
import { addCompletionCommands } from "./commands/completion/index.js";
import { addExperimentCommands } from "./commands/experiment/index.js";
import { addMemoryCommands } from "./commands/memory/index.js";
import { addQueueCommands } from "./commands/queue/index.js";
import { addSolveCommands } from "./commands/solve/index.js";
import { addUiCommand } from "./commands/ui/index.js";
import { flushStreams, printError, surviveClosedPipes } from "./display/terminal.js";
import {
  collect,
  lazily,
  wholeNumber,
  withAgentOptions,
  withBudgetOptions,
  withDetachOptions,
  withInputOptions,
  withProofOptions,
} from "./options.js";

function addWorkflowCommands(program: Command, argv: string[]): void {
  const workflow = program.command("workflow").description("run and list workflows");
  withDetachOptions(withBudgetOptions(withProofOptions(withInputOptions(workflow.command("run")))))
    .description("run a workflow on this repository")
    .option("--max-concurrency <n>", "how many tasks run at once; a Trellis requires it", wholeNumber)
    .option("--approve-plans", "pause before each of the root's programs, until you approve it")
    .option("--run-id <id>", "name the run")
    .option("--json", "print { runId, status, output }")
    .action(lazily(async () => (await import("./commands/run.js")).runCommand(argv)));
  workflow
    .command("list")
    .description("list the built-in workflow and this project's own")
    .option("--json", "print JSON")
    .action(lazily(async () => (await import("./commands/list.js")).list));
  withInputOptions(program.command("graph"))
    .description("show a workflow's tasks without running it")
    .addOption(new Option("--format <format>").choices(["text", "json", "mermaid"]).default("text"))
    .addOption(new Option("--json", "the same as --format json").conflicts("format"))
    .action(lazily(async () => (await import("./commands/graph.js")).graph));
}

function addRunCommands(program: Command): void {
  const onRun = (name: string, description: string): Command =>
    program.command(name).description(description).argument("<run>", "the run's id");
  const onRunOrLatest = (name: string, description: string): Command =>
    program.command(name).description(description).argument("[run]", "the run's id; default: the latest run");
  program
    .command("ps")
    .description("list this project's runs, newest first")
    .option("--all", "list all, not only the latest 20")
    .option("--json", "print JSON")
    .action(lazily(async () => (await import("./commands/observe.js")).ps));
  onRunOrLatest("inspect", "show a run's tasks and its report")
    .option("--task <id>", "show one task's prompts and output")
    .option("--json", "print { run, tasks }")
    .action(lazily(async () => (await import("./commands/observe.js")).inspect));
  onRun("logs", "print a run's events")
    .option("-f, --follow", "go on until the run ends")
    .option("--json", "print each event whole, as a line of JSON")
    .action(lazily(async () => (await import("./commands/observe.js")).logs));
  withDetachOptions(withBudgetOptions(onRun("resume", "go on with a run that has not succeeded")))
    .addOption(
      new Option("--unknown-effects <outcome>", "your word on the tool calls that were cut short").choices([
        "happened",
        "did-not-happen",
      ]),
    )
    .option("--accept-changes", "go on although the workflow or its agents have changed")
    .option("--json", "print { runId, status, output }")
    .action(lazily(async () => (await import("./commands/resume.js")).resume));
  const recheck = onRun("recheck", "prove a run's change again, as a new run with no worker");
  withBudgetOptions(withProofOptions(withAgentOptions(recheck, ["reviewer"])))
    .option("--onto <branch>", "first move the change onto this branch, tag or commit")
    .option("--request <text>", "what the change is meant to do, if not what the run was asked")
    .option("--run-id <id>", "name the new run")
    .option("--json", "print { runId, status, output }")
    .action(lazily(async () => (await import("./commands/recheck.js")).recheck));
  onRun("cancel", "stop a run and its agents").action(
    lazily(async () => (await import("./commands/resume.js")).cancel),
  );
  onRunOrLatest("diff", "print what a run changed")
    .option("--stat", "list the files only")
    .option("--change <commit>", "print a saved change that was not merged")
    .action(lazily(async () => (await import("./commands/changes.js")).diff));
  onRunOrLatest("apply", "bring a run's changes into your files")
    .option("--force", "apply a run that did not succeed, or whose base your branch lacks")
    .action(lazily(async () => (await import("./commands/changes.js")).apply));
  onRun("discard", "remove a run's branch and saved files, and keep its journal").action(
    lazily(async () => (await import("./commands/discard.js")).discard),
  );
}

function addSteeringCommands(program: Command): void {
  const steer = () => import("./commands/steer.js");
  withBudgetOptions(program.command("answer <run> [question] [text]"))
    .description("list a run's questions, or answer one; a blocked run then goes on")
    .option("--no-resume", "only record the answer")
    .option("--json", "print JSON")
    .action(lazily(async () => (await steer()).answer));
  withBudgetOptions(program.command("approve <run> [approval]"))
    .description("approve what a run waits for, and go on")
    .option("--reject <reason>", "turn it down instead")
    .option("--no-resume", "only record the decision")
    .option("--json", "print { runId, status, output }")
    .action(lazily(async () => (await steer()).approve));
  withBudgetOptions(program.command("fork <run>"))
    .description("start a new run from what another had before one of its tasks")
    .requiredOption("--at <task>", "the first task or node to run afresh")
    .option("--iteration <n>", "of that task, in a loop", (text) => (text === "0" ? 0 : wholeNumber(text)))
    .option("--note <text>", "tell every agent of the fork this")
    .option("--config <file>", "use this config, such as one with other agents")
    .option("--accept-changes", "also redo earlier tasks that have changed")
    .option("--run-id <id>", "name the new run")
    .option("--json", "print { runId, status, output }")
    .action(lazily(async () => (await import("./commands/resume.js")).fork));
}

function createProgram(argv: string[]): Command {
  const { version } = createRequire(import.meta.url)("../package.json") as { version: string };
  const program = new Command("espalier")
    .description("Runs coding agents on your repository, and proves their change with your tests and a review.")
    .version(version)
    .showHelpAfterError('Add "--help" for usage.')
    .exitOverride();
  addSolveCommands(program);
  addQueueCommands(program);
  addWorkflowCommands(program, argv);
  addRunCommands(program);
  addSteeringCommands(program);
  addMemoryCommands(program);
  addExperimentCommands(program);
  addUiCommand(program);
  addClusterCommands(program);
  program
    .command("prune")
    .description("free disk space; live runs and unapplied work stay")
    .option("--dry-run", "only say what would be freed")
    .action(lazily(async () => (await import("./commands/prune.js")).prune));
  program
    .command("init")
    .description("write a starting espalier.config.ts")
    .action(lazily(async () => (await import("./commands/init.js")).init));
  withAgentOptions(program.command("doctor"), ["agent"])
    .description("check that this machine and project are ready for a run; only --call costs anything")
    .option("--call", "make one tiny real call of each role's agent, with a tool call and a sandboxed command")
    .option("--compare", "run the checks both by hand and as in a run, and explain each test that differs")
    .option("--check <command>", "a check to compare, beside the config's; repeat it for more", collect)
    .option("--json", "print JSON")
    .action(lazily(async () => (await import("./commands/doctor.js")).doctor));
  addCompletionCommands(program);
  return program;
}

const notTheCallersFault = new Set<unknown>([
  "run_owned",
  "run_discarded",
  "ownership_lost",
  "journal_unusable",
  "apply_conflict",
  "move_conflict",
  "remote_unavailable",
  "fenced_out",
  "store_unavailable",
  "memory_failed",
]);

function exitCodeFor(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  const { name, message, stack, code } = Object(error) as Error & { code?: string };
  if (["ENOSPC", "EDQUOT", "EROFS"].includes(code ?? "")) {
    printError(`${message}. Check that the disk has room and that you can write there.`);
    return 1;
  }
  const expected = error instanceof CommandError || ["EspalierError", "WorkspaceError", "MemoryError"].includes(name);
  printError(expected ? message : (stack ?? String(error)));
  if (error instanceof CommandError) return error.exitCode;
  return expected && !notTheCallersFault.has(code) ? 2 : 1;
}

/** Runs the command and ends the process, even if an abandoned agent still holds it open. */
export async function main(argv: string[]): Promise<never> {
  surviveClosedPipes();
  try {
    await createProgram(argv.slice(2)).parseAsync(argv);
  } catch (error) {
    process.exitCode = exitCodeFor(error);
  }
  await flushStreams();
  process.exit();
}
