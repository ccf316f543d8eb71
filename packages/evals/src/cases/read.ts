import { readFile, stat } from "node:fs/promises";
import { dirname, extname, join, resolve } from "node:path";
import { inIsoSpelling } from "@espalier/memory-core/internal";
import type { Check } from "@espalier/proof";
import { messageOf, parseOrRefuse } from "@espalier/trellis-runtime/internal";
import { z } from "zod";
import { refusal } from "../common.js";
import type { Row } from "./formats.js";

/** The commit that really solved a case. Its tests are the case's hidden tests, and stay in git. */
export interface Fix {
  /** A full id. */
  commit: string;
  /** The names of the tests that fail without it and pass with it. */
  tests: string[];
  /** The tests that may fail: they fail on the fix too, are flaky, or need a name that only the fix has. */
  excused?: string[];
  /** What corrected the guess at which files are test code. */
  globs?: string[];
  /** Where the checks run, from the top of the repository. Default: the top. */
  folder?: string;
}

export interface CaseInput {
  /** Default: `case-1`, `case-2` and so on. */
  id?: string;
  prompt: string;
  /** A branch, tag or commit. Default: the experiment's. */
  revision?: string;
  /** Commands that the agents see and must pass, beside the experiment's own. */
  checks?: Check | readonly Check[];
  /** A file, or a folder of files, that command scorers find in the worktree and agents never do. */
  hidden?: string;
  /** Gives the case the built-in score "hidden tests", which runs the case's `checks`. */
  fix?: Fix;
  /** When it was asked for, as an ISO 8601 date or time. It is read as UTC unless it has an offset. */
  time?: string;
  /** JSON of your own, for scorers. */
  meta?: Record<string, unknown>;
}

export interface Case extends CaseInput {
  id: string;
  checks: Check[];
  /** Absolute. */
  hidden?: string;
  /** In UTC and of one length, so that times sort as text. */
  time?: string;
  meta: Record<string, unknown>;
}

/** Where `espalier experiment mine` keeps its cases. No trial can read there. */
export const minedCasesPath = (stateDir: string): string => join(stateDir, "mined", "cases.jsonl");

/** In another folder the same commands run other tests, so no trial could pass those of the fix. */
export function requireMinedIn(folder: string, cases: readonly CaseInput[], otherwise: string): void {
  const stray = cases.find(({ fix }) => fix && (fix.folder ?? "") !== folder);
  if (!stray) return;
  const place = stray.fix?.folder ? `in the folder ${stray.fix.folder}` : "at the top of the repository";
  throw refusal(`The case "${stray.id}" was mined ${place}. Run the command there, or ${otherwise}.`);
}

const maxBytes = 16 * 2 ** 20;

const text = z.string("expected some text").trim().min(1, "expected some text");
const command = text.refine((line) => !line.includes("\u00a0"), "it has a no-break space. Type a plain one");
const reportingCheck = z.strictObject({
  run: command,
  report: text.optional(),
  detected: z.enum(["test", "lint", "types"]).optional(),
});
// A union would hide which of its two forms is wrong, and how.
const check = z.unknown().transform((given, context): Check => {
  const parsed = (typeof given === "object" && given !== null ? reportingCheck : command).safeParse(given);
  for (const { path, message } of parsed.error?.issues ?? []) context.addIssue({ code: "custom", path, message });
  return parsed.data ?? z.NEVER;
});
const blankAsAbsent = <Schema extends z.ZodType>(schema: Schema) =>
  z.preprocess((value) => (value === null || value === "" ? undefined : value), schema.optional());

const isoTime = z.union([z.iso.date(), z.iso.datetime({ offset: true, local: true })], {
  error: "expected a date such as 2026-01-31, or a time such as 2026-01-31T14:05:00Z",
});
const time = z
  .preprocess((given) => (typeof given === "string" ? inIsoSpelling(given) : given), isoTime)
  .transform((given) => new Date(/T[\d:.]+$/.test(given) ? `${given}Z` : given).toISOString());

const fix = z.strictObject({
  commit: z.string().regex(/^([0-9a-f]{40}|[0-9a-f]{64})$/, "expected the full id of a commit"),
  tests: z.array(z.string()).min(1),
  excused: z.array(z.string()).optional(),
  globs: z.array(text).optional(),
  folder: z.string().optional(),
});

const caseSchema = z.strictObject(
  {
    id: blankAsAbsent(z.preprocess((id) => (typeof id === "number" ? String(id) : id), text.normalize().max(200))),
    prompt: text,
    revision: blankAsAbsent(text),
    checks: blankAsAbsent(z.preprocess((checks) => [checks].flat(), z.array(check).max(20))),
    hidden: blankAsAbsent(text),
    fix: blankAsAbsent(fix),
    time: blankAsAbsent(time),
    meta: blankAsAbsent(z.record(z.string(), z.json())),
  },
  {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? `"${issue.keys.join('", "')}" is no field. Rename it, or keep it in meta (in CSV, as meta.${issue.keys[0]})`
        : undefined,
  },
);

function casesOf(rows: readonly { place: string; value: unknown }[], dir: string): Case[] {
  const places = new Map<string, string>();
  return rows.map(({ place, value }, index) => {
    const given = parseOrRefuse(caseSchema, value, { what: `The case at ${place}`, code: "invalid_options" });
    const { id = `case-${index + 1}`, prompt, revision, checks = [], hidden, fix, time, meta = {} } = given;
    const earlier = places.get(id);
    if (earlier) throw refusal(`The cases at ${earlier} and ${place} both have the id "${id}". Rename one.`);
    places.set(id, place);
    if (fix && (!revision || checks.length === 0))
      throw refusal(
        `The case at ${place} has a fix, so it needs the revision before that, and checks that run its tests.`,
      );
    return { id, prompt, revision, checks, hidden: hidden && resolve(dir, hidden), fix, time, meta };
  });
}

async function rowsIn(file: string): Promise<Row[]> {
  const { formats } = await import("./formats.js");
  const parse = formats[extname(file).toLowerCase()];
  if (!parse) throw new Error(`its name must end in one of ${Object.keys(formats).join(", ")}.`);
  if ((await stat(file)).size > maxBytes) throw new Error("it is larger than 16 MB. Split it.");
  const content = new TextDecoder("utf-8", { fatal: true }).decode(await readFile(file));
  const rows = parse(content.replace(/\r\n?/g, "\n"));
  if (rows.length === 0) throw new Error("it has no case. Add one, with at least a prompt.");
  return rows;
}

const explanations: Record<string, string> = {
  ENOENT: "there is no such file. The path is relative to the experiment file.",
  ERR_ENCODING_INVALID_ENCODED_DATA: "it is not UTF-8. Save it as UTF-8.",
};

/** Reads a JSON Lines, CSV or YAML file, or checks inline cases. `dir` is what their paths are relative to. */
export async function readCases(source: string | readonly CaseInput[], dir = process.cwd()): Promise<Case[]> {
  if (typeof source !== "string")
    return casesOf(
      source.map((value, index) => ({ value, place: `cases[${index}]` })),
      dir,
    );
  const file = resolve(dir, source);
  const rows = await rowsIn(file).catch((error: NodeJS.ErrnoException) => {
    throw refusal(`Cannot read the cases in ${file}: ${explanations[error.code ?? ""] ?? messageOf(error)}`);
  });
  return casesOf(
    rows.map(({ value, line }) => ({ value, place: `${source}:${line}` })),
    dirname(file),
  );
}
