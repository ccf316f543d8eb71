import { resolve } from "node:path";
import { type CheckResult, summarizeCheck } from "@espalier/proof";
import { parseOrRefuse, runCheckIn } from "@espalier/trellis-runtime/internal";
import { z } from "zod";
import { layOver, readHidden } from "./hidden-files.js";
import { secretsOf } from "./score.js";
import {
  aFunction,
  maxDetailLength,
  type Scorer,
  type ScorerContext,
  type ScorerOptions,
  type ScorerResult,
  scorerOptionsSchema,
} from "./scorer.js";

export interface CommandScorerOptions extends ScorerOptions {
  /** A shell command, or a function that gives one for each case. */
  command: string | ((context: ScorerContext) => string);
  /** A file, or a folder of files, to lay over the worktree first. The case's own `hidden` is laid over these. */
  hidden?: string;
  /** Default: 1, so a trial whose command fails is no success. */
  passAt?: number | false;
}

const optionsSchema = scorerOptionsSchema.extend({
  command: z.union([z.string().regex(/\S/), aFunction], { error: "expected a shell command or a function" }),
  hidden: z.string().min(1).optional(),
});

/** The tests that failed come first, and the end of the output takes the room that is left. */
function detailOf(result: CheckResult): string {
  const lines = [
    ...(result.report?.endedEarly ?? []).map((name) => `Ended before its tests had finished: ${name}`),
    ...(summarizeCheck(result).failures ?? []).map(({ name }) => `Failed: ${name}`),
  ];
  const named = lines.join("\n").slice(0, maxDetailLength / 2);
  return `${named}\n${result.output.trim().slice(named.length + 1 - maxDetailLength)}`.trim();
}

function scoreOfCheck(result: CheckResult): ScorerResult {
  const { exitCode, passed, output, report } = result;
  if (exitCode === 126 || exitCode === 127) throw new Error(`The command cannot run: ${output.trim()}`);
  return passed && !report?.endedEarly.length ? true : { score: false, detail: detailOf(result) };
}

/**
 * Runs the command in the result's worktree as a check is run. It scores 1 if the command exits 0 and no test process
 * ended early, and 0 if not. A command that cannot run gives no score.
 */
export function commandScorer(options: CommandScorerOptions): Scorer {
  parseOrRefuse(optionsSchema, options, { what: "The command scorer", code: "invalid_options" });
  const { command, hidden, passAt = 1, ...common } = options;
  return {
    ...common,
    passAt,
    overlay: { hidden },
    version: String(command),
    async score(context) {
      const { sandbox, signal, processTag } = context;
      const lease = { dir: await context.workspace(), root: await context.workspaceRoot() };
      for (const top of [hidden, context.case?.hidden])
        if (top) await layOver(lease.dir, await readHidden(resolve(context.dir, top)));
      const line = typeof command === "string" ? command : command(context);
      return scoreOfCheck(
        await runCheckIn(line, { lease, sandbox, secrets: secretsOf(context.run, { sandbox }), signal, processTag }),
      );
    },
  };
}
