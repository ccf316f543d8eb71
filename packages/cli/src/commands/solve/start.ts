// What `run` and `revise` share: their flags, the user's words, and the first lines that they print.

import type { Budget, Check, Rung, SolveProps } from "@espalier/trellis-runtime";
import { commandOf } from "@espalier/trellis-runtime/internal";
import type { Command } from "commander";
import { CommandError } from "../../command-error.js";
import { limitWords } from "../../display/queue.js";
import { oneLine, printNote } from "../../display/terminal.js";
import { readText } from "../../input/read-text.js";
import type { AgentFlags, BudgetFlags, DetachFlags, ProofFlags } from "../../options.js";
import { agentsIn } from "../../project/cast.js";
import type { Config } from "../../project/config.js";
import { budgetFrom } from "../foreground.js";
import { defaultCeiling } from "./ceiling.js";

export interface SolveFlags extends AgentFlags, ProofFlags, BudgetFlags, DetachFlags {
  file?: string;
  issue?: number;
  pr?: boolean;
  base?: string;
  rivals?: number;
  plan?: boolean;
  approvePlans?: boolean;
  /** False with `--no-memory`. */
  memory?: boolean;
  runId?: string;
  json?: boolean;
}

const maxRivals = 8;
/** Every agent call gets the whole text, so a longer one would not fit in a model's context. */
export const maxWordsLength = 200_000;

export function ladderOf({ plan, rivals }: SolveFlags): { ladder?: Rung[]; rivals?: number } {
  if (rivals && rivals > maxRivals) throw new CommandError(`--rivals can be at most ${maxRivals}.`);
  if (plan && rivals && rivals > 1)
    throw new CommandError("--rivals are workers, and --plan skips those. Give one of the two.");
  return plan ? { ladder: ["plan"] } : { rivals };
}

/** The request or the feedback: an argument, a file, or standard input. */
export async function readWords(
  given: string | undefined,
  { what, flags: { file }, command }: { what: string; flags: SolveFlags; command: Command },
): Promise<string> {
  const example = `espalier ${command.parent?.parent ? "queue " : ""}${command.name()} "fix the rounding of refunds"`;
  if (command.args.length > command.registeredArguments.length)
    throw new CommandError(`Put the ${what} in quotes, as in: ${example}`);
  if (given !== undefined && file !== undefined)
    throw new CommandError(`Give the ${what} as an argument or with --file, not both.`);
  const path = file ?? (given === "-" || (given === undefined && !process.stdin.isTTY) ? "-" : undefined);
  const text = (path === undefined ? (given ?? "") : (await readText(path)).text.replace(/\r\n?/g, "\n")).trim();
  if (text === "") throw new CommandError(`Give the ${what}, as in: ${example}`);
  if (text.includes("\0")) throw new CommandError(`The ${what} is not plain text. Save it as UTF-8.`);
  return requireShort(text, what);
}

export function requireShort(text: string, what: string): string {
  if (text.length > maxWordsLength)
    throw new CommandError(
      `The ${what} has more than 200,000 characters. Put the details in a file of the repository, and name that file.`,
    );
  return text;
}

export function checksLine(checks: readonly Check[]): string {
  const named = checks.map((check) => {
    const kind = typeof check === "object" ? check.detected : undefined;
    return `${oneLine(commandOf(check))}${kind ? ` (found: ${kind})` : ""}`;
  });
  return `Checks: ${named.join("; ")}`;
}

/** The user's budget, or else the default ceiling. It is printed either way. `each` says that the flags cannot change it. */
export function announceBudget(
  flags: SolveFlags,
  config: Config,
  { cast, each }: { cast?: Pick<SolveProps, "agents" | "reviewer">; each?: boolean },
): Budget {
  const given = budgetFrom(flags, config.budget);
  const budget = given ?? defaultCeiling(cast && agentsIn(cast), flags.rivals);
  const how = each ? "set budget in the config" : "give --max-usd, --max-tokens or --max-minutes";
  printNote(
    `Ceiling${each ? " of each run" : ""}: ${limitWords(budget) || "none"}.${given ? "" : ` To change that, ${how}.`}`,
  );
  return budget;
}
