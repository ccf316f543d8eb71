import { type Command, InvalidArgumentError, Option } from "commander";
import { CommandError } from "./command-error.js";

export function wholeNumber(text: string): number {
  if (!/^[1-9]\d{0,11}$/.test(text)) throw new InvalidArgumentError("Give a whole number, 1 or more, in digits only.");
  return Number(text);
}

export function amount(text: string): number {
  if (!/^\d*\.?\d+$/.test(text) || Number(text) === 0)
    throw new InvalidArgumentError("Give a number above 0, such as 2.5.");
  return Number(text);
}

export function slots(text: string): number {
  if (wholeNumber(text) > 64) throw new InvalidArgumentError("Give 64 at most. For more, start several workers.");
  return Number(text);
}

export function portNumber(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError("Give a port up to 65535, or 0 for any free one.");
  return Number(text);
}

export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

/** A command's function resolves to its exit code. */
export function lazily<Args extends unknown[]>(
  load: () => Promise<(...args: Args) => Promise<number>>,
): (...args: Args) => Promise<void> {
  return async (...args) => {
    process.exitCode = await (await load())(...args);
  };
}

export interface BudgetFlags {
  maxUsd?: number;
  maxTokens?: number;
  maxMinutes?: number;
}

export function withBudgetOptions(command: Command): Command {
  return command
    .option("--max-usd <n>", "the most that the whole run may cost", amount)
    .option("--max-tokens <n>", "the most tokens that the whole run may use", wholeNumber)
    .option("--max-minutes <n>", "the longest that the whole run may take", amount);
}

export interface ProofFlags {
  check?: string[];
  allowFailing?: boolean;
  allowTestChanges?: boolean;
  /** False with `--no-review`. */
  review?: boolean;
  require?: "demonstrated";
}

export function withProofOptions(command: Command): Command {
  return command
    .option("--check <command>", "a command that must pass on the result; repeat it for more", collect)
    .option("--allow-failing", "let a check keep the failing tests that it had, if they lie outside the request")
    .option("--allow-test-changes", "approve changes to existing tests and check scripts without a review")
    .option("--no-review", "call no reviewer; only a change that a test demonstrates then succeeds")
    .addOption(
      new Option("--require <level>", "succeed only if a test demonstrates the change").choices(["demonstrated"]),
    );
}

export interface DetachFlags {
  detach?: boolean;
  uncommitted?: "send" | "leave";
}

export const uncommittedOption = (): Option =>
  new Option("--uncommitted <choice>", "whether workers get your uncommitted and untracked files").choices([
    "send",
    "leave",
  ]);

export function withDetachOptions(command: Command): Command {
  return command.option("--detach", "hand it to the workers of ESPALIER_DATABASE_URL").addOption(uncommittedOption());
}

export function withInputOptions(command: Command): Command {
  return command
    .argument("<workflow>", '"trellis", or a workflow file')
    .option("--prompt <text>", "the request; the same as the input field prompt")
    .option("--input <json>", 'the input: JSON, a file of it, or "-" for standard input');
}

export interface AgentFlags {
  agent?: string;
  reviewer?: string;
}

const agentOptions = {
  agent: 'who does the work, such as claude:sonnet or ollama:MODEL; "espalier doctor" lists the names',
  reviewer: "who reviews the change, by the same kind of name as --agent takes",
};

/** A name that is misspelt is refused before the command does anything. */
export function withAgentOptions(command: Command, flags: (keyof AgentFlags)[] = ["agent", "reviewer"]): Command {
  for (const flag of flags) command.option(`--${flag} <name>`, agentOptions[flag]);
  return command.hook("preAction", async () => {
    const given = command.opts<AgentFlags & ProofFlags>();
    if (given.reviewer !== undefined && given.review === false)
      throw new CommandError("--reviewer names a reviewer, and --no-review calls none. Give one of the two.");
    for (const flag of flags) {
      const name = given[flag];
      if (name !== undefined) await (await import("./project/cast.js")).requireAgentName(name, `--${flag}`);
    }
  });
}
