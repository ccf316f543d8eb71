import { resolve } from "node:path";
import { parseOrRefuse } from "@espalier/trellis-runtime";
import { type ProcessResult, runConfined } from "@espalier/workspace";
import { z } from "zod";
import { layOver, readHidden } from "./hidden-files.js";
import { aFunction, type Scorer, type ScorerContext, type ScorerOptions, scorerOptionsSchema } from "./scorer.js";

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

/** Runs a shell command of the caller's in a worktree, confined as a check is. */
export function runShell(
  command: string,
  place: Pick<ScorerContext, "sandbox" | "signal" | "processTag"> & { dir: string; root: string },
): Promise<ProcessResult> {
  const { dir, root, sandbox, signal, processTag } = place;
  const confinement = sandbox && { writable: [root], network: sandbox.network };
  const args = ["-c", command];
  return runConfined({ command: "/bin/sh", args, cwd: dir, confinement, signal, tag: processTag, keepBytes: 4000 });
}

/** Scores 1 if the command exits 0 in the result's worktree, and 0 if not. One that cannot run gives no score. */
export function commandScorer(options: CommandScorerOptions): Scorer {
  parseOrRefuse(optionsSchema, options, { what: "The command scorer", code: "invalid_options" });
  const { command, hidden, passAt = 1, ...common } = options;
  return {
    ...common,
    passAt,
    overlay: { hidden },
    version: String(command),
    async score(context) {
      const dir = await context.workspace();
      for (const top of [hidden, context.case?.hidden])
        if (top) await layOver(dir, await readHidden(resolve(context.dir, top)));
      const line = typeof command === "string" ? command : command(context);
      const { exitCode, output } = await runShell(line, { ...context, dir, root: await context.workspaceRoot() });
      const detail = output.replaceAll(`${dir}/`, "").trim();
      if (exitCode === 126 || exitCode === 127) throw new Error(`The command cannot run: ${detail}`);
      return { score: exitCode === 0, detail: exitCode === 0 ? undefined : detail };
    },
  };
}
