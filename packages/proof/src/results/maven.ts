// Takes each test's result from Surefire's XML files, and all that those cannot tell from what Maven prints.

import { statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { readJunit, type TestCase } from "./junit-xml.js";
import { detached, Excerpt, type OutputReader } from "./lines.js";
import { type FoundTest, newSession, type Session } from "./session.js";

const COMPILER_ERROR = /^\[ERROR\] (\/.+?\.(?:java|kt|groovy|scala)):(?:\[\d+,\d+\]| \(\d+, \d+\))? ?(.*)/;

export class MavenReader implements OutputReader<Session | undefined> {
  private readonly session = newSession("maven");
  private readonly running = new Set<string>();
  private readonly errors = new Map<string, Excerpt>();
  private error?: Excerpt;
  private seen = false;
  private finished = false;
  private crashed = false;

  /** Undefined is the result if no line came from Maven. */
  finish(): Session | undefined {
    const { session } = this;
    for (const [file, message] of this.errors) session.notLoaded.push({ name: file, file, message: String(message) });
    if (this.crashed || (!this.finished && this.running.size > 0))
      session.endedEarly.push(...(this.running.size > 0 ? this.running : ["maven"]));
    return this.seen ? session : undefined;
  }

  read(whole: string): void {
    const line = whole.slice(0, 1000);
    const started = /^(?:\[INFO\] )?Running ([\w.$]+)$/.exec(line)?.[1];
    const ended = /Tests run: \d+, .* in ([\w.$]+)$/.exec(line)?.[1];
    const [, file, problem] = COMPILER_ERROR.exec(line) ?? [];
    this.seen ||= /^\[(INFO\] Scanning for projects|ERROR\] Failed to execute goal)/.test(line);
    if (started && this.seen) this.running.add(detached(started));
    if (ended) this.running.delete(ended);
    if (/^\[INFO\] BUILD (SUCCESS|FAILURE)/.test(line)) this.finished = true;
    if (/^\[ERROR\] .*The forked VM terminated without/.test(line)) this.crashed = true;
    if (/^\[INFO\] .* SKIPPED$/.test(line)) this.session.partial = true;
    if (line.startsWith("[ERROR] Failed to execute goal"))
      this.session.partial ||= !line.includes("There are test failures");
    if (file) {
      this.error = this.errors.get(file) ?? new Excerpt();
      this.errors.set(detached(file), this.error);
    } else if (!/^(\[ERROR\])? {2,}\w/.test(line)) this.error = undefined;
    this.error?.add(problem ?? line.replace("[ERROR]", ""));
  }
}

/** Finds the file of a class, preferring one in the module whose report names the class. */
async function sourceFinder(root: string): Promise<(className: string, module: string) => string | undefined> {
  const { glob } = await import("tinyglobby");
  const ignore = ["**/node_modules/**", "**/target/{classes,test-classes,generated-*}/**"];
  const files = new Map<string, string>();
  for (const file of (await glob("**/*.{java,kt,groovy,scala}", { cwd: root, absolute: true, ignore })).sort()) {
    const parts = file.replace(/\.\w+$/, "").split("/");
    const module = file.slice(0, Math.max(0, file.lastIndexOf("/src/", file.lastIndexOf("/test/"))));
    for (let at = root.split("/").length; at < parts.length; at++) {
      const className = parts.slice(at).join(".");
      // The class without a package must not be taken for one of the same name within a package.
      for (const key of [className, `${module} ${className}`])
        if (file.length <= (files.get(key) ?? file).length) files.set(key, file);
    }
  }
  return (className, module) => files.get(`${module} ${className}`) ?? files.get(className);
}

function testOf({ owner, name, status, message }: TestCase, file: string | undefined): FoundTest {
  const classes = owner.slice(owner.lastIndexOf(".") + 1).split("$");
  const [, method = "", parameters] = (name !== owner && /^([^([{]*)(?:\([^)]*\)|\{[^}]*\})?(.*)$/s.exec(name)) || [];
  const titles = [...classes, method, parameters ?? ""].filter(Boolean);
  const frames = /^\s+at (org\.junit|org\.opentest4j|org\.apache\.maven|java\.base)/;
  const lines = message?.split("\n").filter((line) => !frames.test(line));
  return {
    file,
    titles,
    status,
    message: lines?.join("\n"),
    scope: file ? undefined : owner.split(".").slice(0, -1),
  };
}

/** Adds the tests in the reports that changed after `since`, a time on the file system's clock. */
export async function addSurefireTests(session: Session, root: string, since: number): Promise<void> {
  const { glob } = await import("tinyglobby");
  const pattern = "**/{surefire,failsafe}-reports/TEST-*.xml";
  const found = await glob(pattern, { cwd: root, absolute: true, ignore: ["**/node_modules/**"] });
  // A report among a module's test resources is only data.
  const reports = found.filter(
    (path) => statSync(path).ctimeMs > since && !path.includes("/test-classes/", root.length),
  );
  if (reports.length === 0) return;
  const sourceOf = await sourceFinder(root);
  for (const path of reports.sort()) {
    const module = dirname(dirname(dirname(path)));
    const suite = basename(path).slice("TEST-".length, -".xml".length);
    const cases = await readJunit(path).catch(() => undefined);
    if (!cases) session.partial = true;
    for (const found of cases ?? []) {
      const file = [found.owner, suite].map((name) => sourceOf(name.split("$")[0] ?? "", module)).find(Boolean);
      const failsAsClass = found.status === "failed" && ["", found.owner, "initializationError"].includes(found.name);
      session.partial ||= failsAsClass;
      session.tests.push(testOf(found, file));
    }
  }
}
