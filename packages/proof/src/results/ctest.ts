// Reads what ctest prints. Its own log and its JUnit report both misname tests that did not run.

import { detached, Excerpt, type OutputReader } from "./lines.js";
import { newSession, type Session } from "./session.js";

const RESULT =
  /^ *(?:\d+\/(\d+) )?Test +#(\d+): (.*?) \.*(?: {3}|\*{3})(Passed|Failed|Skipped|Not Run|Timeout|Exception)(.*)/;

interface Run {
  /** By number. Under `--repeat`, the last result counts. */
  results: Map<string, { name: string; outcome: string; output: Excerpt }>;
  total: number;
  /** How many runs that a failed test printed are open within this one. */
  nested: number;
  finished: boolean;
}

function sessionOf({ results, total, finished }: Run): Session {
  const session = { ...newSession("ctest"), partial: !finished || results.size < total };
  for (const [, { name, outcome, output }] of [...results].sort(([a], [b]) => Number(a) - Number(b))) {
    const message = String(output) || outcome;
    const status = outcome === "Passed" ? "passed" : /^Skipped|\(Disabled\)/.test(outcome) ? "skipped" : "failed";
    if (outcome === "Not Run") session.notLoaded.push({ name, message: "ctest could not start this test." });
    else session.tests.push({ titles: [name], status, message });
  }
  return session;
}

export class CtestReader implements OutputReader<Session[]> {
  private readonly runs: Run[] = [];
  private output?: Excerpt;

  read(line: string): void {
    const run = this.runs.at(-1);
    if (line.startsWith("Test project ")) {
      if (run && !run.finished) run.nested++;
      else this.runs.push({ results: new Map(), total: 0, nested: 0, finished: false });
      return;
    }
    if (!run || run.finished) return;
    const [, total, number, name = "", outcome = "", rest = ""] =
      (!run.nested && RESULT.exec(line.slice(0, 1000))) || [];
    if (/^(\d+% tests passed|No tests were found!!!)/.test(line)) {
      run.finished = run.nested-- === 0;
    } else if (number) {
      this.output = new Excerpt();
      run.total = Number(total ?? run.total);
      const reason = rest.replace(/[\d.]+ sec$/, "").trimEnd();
      run.results.set(number, { name: detached(name), outcome: detached(outcome + reason), output: this.output });
    } else if (!/^ +Start +\d+: /.test(line)) this.output?.add(line);
  }

  finish(): Session[] {
    return this.runs.map(sessionOf);
  }
}
