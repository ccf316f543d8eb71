// What mining has found so far. The case file is the user's to edit, so lines are added to it and never changed. A log
// beside the default file has every commit that was examined.

import { existsSync } from "node:fs";
import { appendFile, mkdir, readFile, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { writeDurably } from "@espalier/workspace";
import { type CaseInput, readCases } from "../cases/read.js";
import { refusal } from "../common.js";
import type { Finding } from "./examine.js";

interface Line {
  text: string;
  case: CaseInput;
}

const linesIn = async (file: string): Promise<string[]> =>
  existsSync(file) ? (await readFile(file, "utf8")).split("\n").filter((line) => line.trim() !== "") : [];

/** A kill may have cut a line short. Its commit is then examined again. */
function findingIn(line: string): Finding[] {
  try {
    return [JSON.parse(line)];
  } catch {
    return [];
  }
}

async function readCaseLines(file: string): Promise<Line[]> {
  const texts = await linesIn(file);
  if (texts[0]?.trimStart().startsWith("[")) throw refusal(`${file} holds a JSON array. Give another file.`);
  const cases = texts.length > 0 ? await readCases(file) : [];
  return cases.map((one, at) => ({ text: texts[at] ?? "", case: one }));
}

export class Stock {
  private constructor(
    private readonly paths: { file: string; log: string },
    private readonly findings: Map<string, Finding>,
    private lines: Line[],
  ) {}

  /** With `fresh` it forgets the log and the mined cases, and keeps the file's other cases. */
  static async open({ fresh, ...paths }: { file: string; log: string; fresh?: boolean }): Promise<Stock> {
    const lines = (await readCaseLines(paths.file)).filter((line) => !fresh || !line.case.fix);
    await mkdir(dirname(paths.file), { recursive: true });
    if (fresh) await rm(paths.log, { force: true });
    const logged = (await linesIn(paths.log)).flatMap(findingIn);
    const stock = new Stock(paths, new Map(logged.map((finding) => [finding.commit, finding])), lines);
    if (!existsSync(paths.file))
      await stock.write(logged.flatMap((finding) => ("case" in finding ? finding.case : [])));
    else if (fresh) await stock.write([]);
    return stock;
  }

  /** The mined cases in the file. */
  get cases(): CaseInput[] {
    return this.lines.flatMap((line) => (line.case.fix ? line.case : []));
  }

  /** What an earlier call found of the commit. */
  known(commit: string): Finding | undefined {
    const kept = this.cases.find(({ fix }) => fix?.commit === commit);
    return kept ? { commit, subject: kept.prompt.split("\n", 1)[0] ?? "", case: kept } : this.findings.get(commit);
  }

  async add(finding: Finding): Promise<void> {
    if ("case" in finding) {
      // The user may be editing the file meanwhile.
      this.lines = await readCaseLines(this.paths.file);
      await this.write([finding.case]);
    }
    await appendFile(this.paths.log, `\n${JSON.stringify(finding)}`, { mode: 0o600 });
  }

  private async write(added: readonly CaseInput[]): Promise<void> {
    const lines = [...this.lines, ...added.map((one) => ({ text: JSON.stringify(one), case: one }))];
    this.lines = lines.sort(({ case: one }, { case: other }) => (one.time ?? "").localeCompare(other.time ?? ""));
    if (lines.length === 0) await rm(this.paths.file, { force: true });
    else await writeDurably(this.paths.file, this.lines.map(({ text }) => `${text}\n`).join(""));
  }
}
