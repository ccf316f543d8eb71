// Reads the events of `go test -json`.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Excerpt, type OutputReader, objectOn } from "./lines.js";
import type { OnHost } from "./places.js";
import { type FoundTest, hasFailedTest, newSession, type Session } from "./session.js";

export interface GoProject {
  /** Each is a module's path, a space, and its folder. */
  modules: string[];
  failsFast: boolean;
}

interface Event {
  Action: string;
  Package: string;
  ImportPath: string;
  FailedBuild: string;
  Test: string;
  Output: string;
}

interface RunningTest {
  titles: string[];
  parent?: RunningTest;
  output: Excerpt;
  paused?: boolean;
  hasSubtests?: boolean;
  hasFailedSubtest?: boolean;
}

interface Package {
  running: Map<string, RunningTest>;
  tests: FoundTest[];
  output: Excerpt;
  /** The latest line is go's `ok` or `FAIL` for a package that has tests. */
  judged?: boolean;
  /** The test program printed its last word, `PASS` or `FAIL`. */
  finished?: boolean;
}

const STATUSES: Record<string, FoundTest["status"]> = { pass: "passed", fail: "failed", skip: "skipped" };

/** The file that declares each function in a folder's tests. */
function declarations(folder: string | undefined, onHost: OnHost): Map<string, string> {
  const files = new Map<string, string>();
  try {
    for (const name of folder ? readdirSync(onHost(folder)).filter((entry) => entry.endsWith("_test.go")) : []) {
      const file = join(folder ?? "", name);
      for (const [, test = ""] of readFileSync(onHost(file), "utf8").matchAll(
        /^func +((?:Test|Example|Fuzz)[^\s(]*)/gm,
      ))
        if (!files.has(test)) files.set(test, file);
    }
  } catch {
    // The tests removed their own folder, and go without files.
  }
  return files;
}

export class GoReader implements OutputReader<Session> {
  private readonly session = newSession("go");
  private readonly packages = new Map<string, Package>();
  private readonly builds = new Map<string, Excerpt>();
  /** Before Go 1.24, what the compiler says is plain text. */
  private readonly plainText = new Excerpt();
  private readonly modules: Map<string, string>;

  constructor(
    private readonly project: GoProject,
    private readonly onHost: OnHost = (path) => path,
  ) {
    this.modules = new Map(project.modules.map((line) => [line.split(" ")[0] ?? "", line.replace(/^\S* /, "")]));
  }

  read(line: string): void {
    const event = objectOn<Event>(line);
    if (event?.Action === "build-output") {
      const build = this.builds.get(event.ImportPath ?? "") ?? new Excerpt();
      this.builds.set(event.ImportPath ?? "", build);
      build.add(event.Output?.trimEnd() ?? "");
    } else if (event?.Package) {
      const found: Package = this.packages.get(event.Package) ?? {
        running: new Map(),
        tests: [],
        output: new Excerpt(),
      };
      this.packages.set(event.Package, found);
      // If the program ends within a test, go files its verdict on the package under that test.
      const { Output, Package: name } = event;
      if (Output) found.judged = [`ok  \t${name}\t`, `FAIL\t${name}\t`].some((verdict) => Output.includes(verdict));
      if (event.Test && !found.judged) this.readTest(found, event.Test, event);
      else this.readPackage(found, event.Package, event);
    } else if (!event) {
      const name = /^FAIL\s+(\S+) \[(?:build|setup) failed\]/.exec(line)?.[1];
      if (name) this.session.notLoaded.push({ name, message: String(this.plainText) });
      else this.plainText.add(line);
    }
  }

  finish(): Session {
    this.session.partial ||= this.packages.size > 0 || (this.project.failsFast && hasFailedTest(this.session));
    for (const [name, found] of this.packages) this.keep(name, found.tests);
    return this.session;
  }

  private readTest(found: Package, name: string, { Action = "", Output = "" }: Partial<Event>): void {
    if (name.startsWith("Benchmark") && Action !== "fail") return;
    if (Action === "run") {
      // A subtest's own name may hold slashes.
      let at = name.lastIndexOf("/");
      while (at > 0 && !found.running.has(name.slice(0, at))) at = name.lastIndexOf("/", at - 1);
      const parent = at > 0 ? found.running.get(name.slice(0, at)) : undefined;
      if (parent) parent.hasSubtests = true;
      const titles = parent ? [...parent.titles, name.slice(at + 1)] : [name];
      found.running.set(name, { titles, parent, output: new Excerpt() });
    }
    const test = found.running.get(name);
    if (Output && !/^\s*(=== |--- (PASS|FAIL|SKIP))/.test(Output)) (test ?? found).output.add(Output.trim());
    if (!test) return;
    if (Action === "pause" || Action === "cont") test.paused = Action === "pause";
    const status = STATUSES[Action];
    if (!status) return;
    found.running.delete(name);
    if (status === "failed" && test.parent) test.parent.hasFailedSubtest = true;
    if (status === "failed" ? test.hasFailedSubtest : test.hasSubtests) found.output.add(String(test.output));
    else found.tests.push({ titles: test.titles, status, message: status === "failed" ? String(test.output) : "" });
  }

  private readPackage(found: Package, name: string, { Action = "", Output = "", FailedBuild }: Partial<Event>): void {
    if (/^(PASS|FAIL)\n/.test(Output)) found.finished = true;
    else if (Output && !found.judged) found.output.add(Output.trimEnd());
    if (!STATUSES[Action]) return;
    this.packages.delete(name);
    const { session } = this;
    const message = String(this.builds.get(FailedBuild ?? "") ?? "") || String(found.output) || String(this.plainText);
    if (Action !== "fail") {
      if ((found.judged && !found.finished) || found.running.size > 0) session.endedEarly.push(name);
    } else if (found.tests.length === 0 && found.running.size === 0) {
      session.notLoaded.push({ name, message });
    } else {
      session.partial ||= !found.finished;
      for (const { titles, output, paused, hasSubtests } of found.running.values())
        if (!paused && !hasSubtests) found.tests.push({ titles, status: "failed", message: String(output) });
      const failed = found.tests.findLast(({ status }) => status === "failed");
      if (!failed) found.tests.push({ titles: ["TestMain"], status: "failed", message });
      // A panic is printed under the outermost test, after the subtest that caused it has failed.
      else if (!found.finished && !failed.message?.includes("panic: ")) failed.message += `\n${message}`;
    }
    this.keep(name, found.tests);
  }

  private keep(name: string, tests: FoundTest[]): void {
    const files = declarations(tests.length > 0 ? this.folderOf(name) : undefined, this.onHost);
    for (const test of tests)
      this.session.tests.push({ ...test, file: files.get(test.titles[0] ?? ""), scope: [name] });
  }

  private folderOf(name: string): string | undefined {
    for (let end = name.length; end > 0; end = name.lastIndexOf("/", end - 1)) {
      const folder = this.modules.get(name.slice(0, end));
      if (folder) return join(folder, name.slice(end));
    }
    return undefined;
  }
}
