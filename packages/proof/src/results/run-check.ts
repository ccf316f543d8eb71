import { mkdtemp, realpath, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Check, CheckResult, TestId } from "../types.js";
import { type Execute, executePlainly } from "./execute.js";
import { installHooks } from "./install.js";
import { readDeclaredReport, stampReports } from "./junit.js";
import { reachedTheEnd } from "./last-step.js";
import { onHostOf } from "./places.js";
import { Records } from "./records.js";
import { cleanText, reportOf } from "./report.js";
import { stepsOf } from "./steps.js";

export interface RunCheckOptions {
  cwd: string;
  /** The default is `process.env`. `CI` is always set to `true`. */
  env?: Record<string, string | undefined>;
  /** A wish to run just these tests. More may run, and the tests left out are absent from the report. */
  only?: readonly TestId[];
  /** Takes secrets out of the output and of the tests' names and messages, before those are shortened or numbered. */
  redact?(text: string): string;
  /** Runs the script, for instance in a sandbox. The default runs it unconfined. */
  execute?: Execute;
  /** The path at which `execute` shows `cwd` to the script, if that is another. */
  seenAt?: string;
  /** Where the check's own temporary folder is made. The default is the system's. */
  tempRoot?: string;
  /** Ends the default `execute`, and the result then has a null `exitCode`. An `execute` of your own must watch it itself. */
  signal?: AbortSignal;
}

/** Runs one check, and reads the result of each test from the runners that took part. */
export async function runCheck(check: Check, options: RunCheckOptions): Promise<CheckResult> {
  const { cwd, env = process.env, only, signal, redact = (text) => text } = options;
  const execute: Execute = options.execute ?? ((execution) => executePlainly(execution, signal));
  const { run: command, report: pattern } = typeof check === "string" ? { run: check } : check;
  const root = await realpath(cwd);
  const scratch = await realpath(await mkdtemp(join(options.tempRoot ?? tmpdir(), "espalier-check-")));
  try {
    const folders = { root, seenAt: options.seenAt, scratch };
    const onHost = onHostOf(folders);
    const { setsPythonPath } = stepsOf(command, root);
    const declared = pattern === undefined ? undefined : { pattern, before: await stampReports(pattern, root) };
    const hooked = await installHooks({ ...folders, command, env, only, setsPythonPath });
    const records = new Records(folders);
    const { exitCode, output } = await execute({ ...hooked, cwd, scratch, onLine: (line) => records.onLine(line) });

    const sessions = await records.sessions();
    if (declared)
      sessions.push(await readDeclaredReport(declared.pattern, { ...declared, root, onHost, others: sessions }));
    const result = { command, passed: exitCode === 0, exitCode, output: redact(cleanText(output, folders)) };
    if (sessions.length === 0) return result;
    const report = reportOf(sessions, folders, redact);
    // When the check was ended from outside, its processes did not end themselves.
    if (exitCode === null) return { ...result, report: { ...report, endedEarly: [], complete: false } };
    // The check may have written its own makefile, as CMake does.
    const { steps } = stepsOf(command, root);
    const complete = report.complete && reachedTheEnd({ steps, sessions, exitCode });
    return { ...result, report: { ...report, complete } };
  } finally {
    await rm(scratch, { recursive: true, force: true, maxRetries: 3 });
  }
}
