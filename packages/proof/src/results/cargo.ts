// Reads what `cargo test --message-format=json` prints: JSON about the build, then each test program's own text.

import { basename, resolve } from "node:path";
import { detached, Excerpt, type OutputReader, objectOn } from "./lines.js";
import type { OnHost } from "./places.js";
import { RustModules } from "./rust-modules.js";
import { type FoundTest, newSession, type Session } from "./session.js";

export interface CargoProject {
  cwd: string;
  workspace?: string;
}

interface BuildEvent {
  reason: string;
  target: { name: string; src_path: string };
  executable: string | null;
  message: { level: string; rendered: string; spans: unknown[] };
}

/** One test program, or the doctests of one crate. */
interface Program {
  /** The root file of its target. Doctests have none. */
  root?: string;
  name: string;
  statuses: Map<string, FoundTest["status"]>;
  messages: Map<string, Excerpt>;
  output: Excerpt;
  /** How many tests it announced. Undefined for a program with a `main` of its own. */
  planned?: number;
  /** How many announcements still lack their summary. Beyond the first, they come from programs that tests started. */
  open: number;
  failed?: boolean;
}

const RUNNING = /^ +Running (?:(?:unittests )?(.+) \((.+)\)|`(?:.* )?(\S*\/deps\/[^\s`]+).*`)$/;
const RESULT = /test (\S+)(?: - should panic)? \.\.\. (\w*)/;
const DOCTEST_RESULT = /^test (.+\(line \d+\))(?: - [a-z ]+)? \.\.\. (\w*)/;
const CARGO_SPEAKS = /(?= {5}Running | {3}Doc-tests |error: test failed)/;
const MAX_LINE = 2000;

export class CargoReader implements OutputReader<Session> {
  private readonly session = newSession("cargo");
  private readonly modules: RustModules;
  /** The root file of each test program, by the program's name. */
  private readonly roots = new Map<string, string>();
  private readonly crates = new Set<string>();
  private readonly errors = new Map<string, Excerpt>();
  private program?: Program;
  /** Where lines go that are neither a result nor a heading. */
  private section?: Excerpt | "names of failures";

  constructor(
    private readonly project: CargoProject,
    onHost?: OnHost,
  ) {
    this.modules = new RustModules(onHost);
  }

  read(whole: string): void {
    const event = whole.startsWith('{"reason":') ? objectOn<BuildEvent>(whole) : undefined;
    if (event) {
      this.readBuild(event);
      return;
    }
    // A program that ends early can leave its last line open, and cargo's next words then follow on that line.
    for (const line of whole.slice(0, MAX_LINE).split(CARGO_SPEAKS))
      if (!this.startsProgram(line) && this.program) this.readProgram(this.program, line);
  }

  finish(): Session {
    this.endProgram();
    for (const [file, message] of this.errors) this.session.notLoaded.push({ name: file, file, message: `${message}` });
    return this.session;
  }

  private readBuild({ target, executable, message }: Partial<BuildEvent>): void {
    if (!target) return;
    this.crates.add(target.name.replaceAll("-", "_"));
    if (executable) this.roots.set(basename(executable), target.src_path);
    if (message?.level !== "error" || message.rendered.startsWith("error: aborting")) return;
    const errors = this.errors.get(target.src_path) ?? new Excerpt();
    this.errors.set(target.src_path, errors);
    errors.add(message.rendered.split("\n").slice(0, 2).join("\n"));
  }

  private startsProgram(line: string): boolean {
    const [, path, executable, verbose] = RUNNING.exec(line) ?? [];
    const crate = /^ +Doc-tests (\S+)$/.exec(line)?.[1]?.replaceAll("-", "_");
    const known = this.roots.get(basename(executable ?? verbose ?? ""));
    const isOwn = known || (crate && this.crates.has(crate)) || ((path || crate) && this.crates.size === 0);
    if (!isOwn) return false;
    this.endProgram();
    const root = crate ? undefined : (known ?? this.inWorkspace(path ?? ""));
    const name = root ?? `the doctests of ${crate}`;
    this.program = { root, name, statuses: new Map(), messages: new Map(), output: new Excerpt(), open: 0 };
    return true;
  }

  private readProgram(program: Program, line: string): void {
    const planned = /^running (\d+) tests?$/.exec(line)?.[1];
    // A failed test's own output is repeated further down, and may look like anything.
    const inReport = this.section instanceof Excerpt && program.statuses.size >= (program.planned ?? 0);
    const heading = /^---- (.+) stdout ----$/.exec(line)?.[1];
    const panicked = !inReport && /^thread '(\S+)'.* panicked at /.exec(line)?.[1];
    const [, name, word] = (!inReport && (program.root ? RESULT : DOCTEST_RESULT).exec(line)) || [];
    if (planned && !inReport) {
      if (program.open++ === 0) program.planned = (program.planned ?? 0) + Number(planned);
    } else if (/^test result: (ok|FAILED)\. /.test(line) && (!inReport || !this.reportFollows(program))) {
      program.open = Math.max(0, program.open - 1);
      this.section = undefined;
    } else if (/^error: (doc)?test failed/.test(line)) {
      program.failed = true;
    } else if (name && program.open === 1) {
      // What a test's subprocess prints can displace the word, so the closing list of failures has the last say.
      program.statuses.set(detached(name), word === "ignored" ? "skipped" : word === "FAILED" ? "failed" : "passed");
      this.section = undefined;
    } else if (heading || panicked) {
      this.section = new Excerpt();
      program.messages.set(detached(heading || panicked || ""), this.section);
      if (panicked) this.section.add(line);
    } else if (line === "failures:" && program.open === 1) {
      this.section = "names of failures";
    } else if (this.section === "names of failures") {
      if (program.statuses.has(line.trim())) program.statuses.set(line.trim(), "failed");
    } else if (!line.startsWith("note: run with `RUST_BACKTRACE")) {
      (this.section ?? program.output).add(line.replace(/^(thread '\S+') \(\d+\)/, "$1"));
    }
  }

  /** With `--show-output`, a program in which nothing failed prints the tests' output and no list of failures. */
  private reportFollows(program: Program): boolean {
    return [...program.statuses.values()].includes("failed");
  }

  private endProgram(): void {
    const { program, session } = this;
    this.program = this.section = undefined;
    if (!program) return;
    const { root, planned, failed, statuses } = program;
    if (planned === undefined) {
      const message = String(program.output);
      if (root) session.tests.push({ file: root, titles: [], status: failed ? "failed" : "passed", message });
      else if (failed) session.notLoaded.push({ name: program.name, message });
      return;
    }
    if (program.open > 0) session.endedEarly.push(program.name);
    session.partial ||= statuses.size !== planned || (failed === true && ![...statuses.values()].includes("failed"));
    // With one thread, a test is named as it starts.
    const last = program.open > 0 && [...statuses].at(-1);
    if (last && last[1] === "passed") statuses.delete(last[0]);
    const names = [...statuses.keys()];
    if (!root) names.sort((a, b) => lineOf(a) - lineOf(b));
    for (const name of names) this.keep(program, name);
  }

  private keep({ root, statuses, messages }: Program, name: string): void {
    const result = { status: statuses.get(name) ?? "failed", message: messages.get(name)?.toString() };
    if (root) {
      const path = name.split("::");
      const { file, titles } = this.modules.locate(root, path);
      this.session.tests.push({ ...result, file, titles, scope: [root, ...path.slice(0, -titles.length)] });
      return;
    }
    const [source = "", item] = name.replace(/ ?\(line \d+\)$/, "").split(/ -(?: |$)/);
    const file = this.inWorkspace(source);
    const titles = ["doctest", item || "crate"];
    if (result.message?.includes("Couldn't compile the test"))
      this.session.notLoaded.push({ name: [file, ...titles].join(" > "), file, message: result.message });
    else this.session.tests.push({ ...result, file, titles });
  }

  private inWorkspace(path: string): string {
    return resolve(this.project.workspace ?? this.project.cwd, path);
  }
}

const lineOf = (doctest: string): number => Number(/\(line (\d+)\)$/.exec(doctest)?.[1]);
