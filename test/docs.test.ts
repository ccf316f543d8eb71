import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { describe, expect, it } from "vitest";
import { bin, setUp } from "../packages/cli/test/harness.js";
import { fix } from "../test-support/project.js";

const inFolder = (folder, name) => readdirSync(folder).map((entry) => join(folder, entry, name));
const pages = [
  "README.md",
  "CONTRIBUTING.md",
  "CHANGELOG.md",
  ...[...inFolder("docs", ""), ...inFolder("docs/guides", "")].filter((path) => path.endsWith(".md")),
  ...inFolder("packages", "README.md"),
  ...inFolder("examples", "README.md"),
  ...inFolder("deploy", "README.md"),
].filter((page) => existsSync(page));

/** What the examples import as the reader's own agents. */
const agents = `export { pricedAgents as agents } from "${resolve("test-support/agreeable-agents.mjs")}";`;
/** Runs a script under the loader that the command uses. */
const runner = (file) => `import "./${file}";
import { defineWorkflow } from "@espalier/trellis-runtime";
export default defineWorkflow({ name: "runner" }, () => null);`;

const commandLine =
  /^espalier (?:workflow run|graph|run|revise|queue|doctor --compare) (?!.*--(?:pr|issue|agent|detach))(?:.*\\\n)*.*/gm;

const slug = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\w -]/g, "")
    .replaceAll(" ", "-");

describe.each(pages)("%s", (page) => {
  const text = readFileSync(page, "utf8");
  const examples = [...text.matchAll(/```tsx?\n\/\/ (\S+)\n(.*?)```/gs)].map(([, name, code]) => [name, code]);
  // The tutorial, and the commands that need a host, a named agent or workers, are run by tests that set those up.
  const commands = page === "docs/tutorial.md" ? [] : (text.match(commandLine) ?? []);
  const workflowFiles = Object.fromEntries(examples.filter(([name]) => name.endsWith(".tsx") || name === "agents.ts"));
  const repoWith = (files) =>
    setUp({
      files: {
        ...fix,
        "espalier.config.mjs": null,
        "espalier.config.ts": `import { agents } from "./agents.ts"; export default { agents, sandbox: false };`,
        "agents.ts": agents,
        ...files,
      },
    });

  it("has no broken link", () => {
    const broken = [...text.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].filter(([, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      if (!existsSync(target)) return true;
      return (
        anchor &&
        ![...readFileSync(target, "utf8").matchAll(/^#+ (.*)/gm)].some(([, heading]) => slug(heading) === anchor)
      );
    });
    expect(broken.map(([link]) => link)).toEqual([]);
  });

  it.each(examples)("runs its example %s", async (name, code) => {
    const isWorkflow = code.includes("export default defineWorkflow");
    const repo = repoWith({ ...Object.fromEntries(examples), "runner.ts": runner(name) });
    symlinkSync(resolve("node_modules"), join(repo.base, "node_modules"));
    const {
      code: exit,
      stdout,
      stderr,
    } = await repo.espalier([
      "workflow",
      "run",
      isWorkflow ? name : "runner.ts",
      "--prompt",
      "Fix the bug",
      "--max-concurrency",
      "4",
    ]);
    expect(exit, stderr + stdout).toBe(0);
  });

  it.each(commands)("runs %s", async (command) => {
    const whole = command.startsWith("espalier revise") ? `espalier run Fix && ${command}` : command;
    const line = whole.replaceAll("espalier", `"${process.execPath}" "${bin}"`);
    const { code, stderr } = await repoWith(workflowFiles).espalier([line], { command: ["sh", "-c"] });
    expect(code, stderr).toBe(0);
  });
});
