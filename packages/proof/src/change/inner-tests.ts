// Tests that stand in source files: Rust's test items, which can be moved, and doctests and Vitest blocks, which cannot.

import { posix } from "node:path";
import { normalized } from "../checks/manifest.js";
import type { Files } from "../types.js";
import { bare, isTestItem, itemOf, needsTests } from "./languages/rust.js";
import { type Block, type Item, type Outline, outlineOf } from "./outline.js";
import { childOf, digest, hashOf, hashWithout, partsOf, type Syntax } from "./syntax.js";

/** The file itself, or a module, `impl` or trait in it that is not test code. */
interface Container {
  node: Syntax;
  tests: Syntax[];
}

/** A Rust source file, divided into its test items and its other code. */
export interface RustSource {
  text: string;
  /** By the heads of the containers that lead to each. */
  containers: Map<string, Container>;
  /** The test items alone. */
  outline: Outline;
  codeHash: string;
  testHash: string;
}

export const mayHaveRustTests = (text: string): boolean => /#!?\s*\[[^\]#]{0,200}test/.test(text);

export async function readRust(path: string, source: string): Promise<RustSource | undefined> {
  const whole = await outlineOf(path, source);
  if (!whole) return undefined;
  const containers = new Map<string, Container>();
  const code: string[] = [];
  const visit = (node: Syntax, place: string): Item[] => {
    const tests: Syntax[] = [];
    let key = place;
    // A type can have several `impl` blocks with the same head.
    if (containers.has(key)) key += `#${containers.size}`;
    containers.set(key, { node, tests });
    return partsOf(node).flatMap((child): Item[] => {
      if (isTestItem(child)) {
        tests.push(child);
        return [itemOf(child)];
      }
      const body = childOf(bare(child), "DeclarationList");
      code.push(hashWithout(child, body));
      const items = body ? visit(body, `${key}/${hashWithout(bare(child), body)}`) : [];
      const block: Block | undefined = body && { node: body, items };
      return items.length > 0 ? [{ ...itemOf(child), kind: "suite", names: [], block }] : [];
    });
  };
  const items = visit(whole.node, "");
  const tests = [...containers.values()].flatMap((container) => container.tests);
  const text = normalized(source);
  return {
    text,
    containers,
    outline: { ...whole, items },
    codeHash: digest(code.join()),
    testHash: digest(tests.map(hashOf).join()),
  };
}

/** Where an item starts, with the documentation above it, which must not be left behind without an item. */
function startOf(text: string, node: Syntax): number {
  let start = node.from;
  while (start > 0) {
    const lineStart = start < 2 ? 0 : text.lastIndexOf("\n", start - 2) + 1;
    if (!/^\s*(\/\/\/.*\n?)?$/.test(text.slice(lineStart, start))) break;
    start = lineStart;
  }
  return start + Math.max(0, text.slice(start, node.from + 1).search(/\S/));
}

const keyOf = (node: Syntax): string => `${bare(node).type} ${itemOf(node).names}`;

/** The code of one version with the test items of another. `whole` is false if some of those have no place in it. */
export function splice(code: RustSource, tests: RustSource): { text: string; whole: boolean } {
  const edits: { from: number; to: number; text: string }[] = [];
  const sourceOf = (node: Syntax): string => tests.text.slice(startOf(tests.text, node), node.to);
  for (const [place, { node, tests: own }] of code.containers) {
    const wanted = tests.containers.get(place)?.tests ?? [];
    const byKey = new Map(wanted.map((item) => [keyOf(item), item]));
    const left = new Set(wanted);
    for (const item of own) {
      const other = byKey.get(keyOf(item));
      const text = other && left.delete(other) ? sourceOf(other) : "";
      edits.push({ from: startOf(code.text, item), to: item.to, text });
    }
    const end = place === "" ? code.text.length : node.to - 1;
    const first = partsOf(node).find(({ type }) => type !== "InnerAttribute");
    for (const item of left) {
      // A macro can be used only below its definition.
      const at =
        first &&
        /^macro_rules|macro_use/.test(bare(item).text.slice(0, 11) + item.text.slice(0, bare(item).from - item.from))
          ? startOf(code.text, first)
          : end;
      edits.push({ from: at, to: at, text: `\n${sourceOf(item)}\n` });
    }
  }
  let [text, at] = ["", 0];
  for (const edit of edits.sort((a, b) => a.from - b.from || a.to - b.to)) {
    text += code.text.slice(at, edit.from) + edit.text;
    at = edit.to;
  }
  const whole = [...tests.containers].every(([place, { tests }]) => tests.length === 0 || code.containers.has(place));
  return { text: text + code.text.slice(at), whole };
}

/** Whether a Rust file is built only for tests, by its own attribute or that of a `mod` line that leads to it. */
export async function isRustTestModule(path: string, files: Files): Promise<boolean> {
  const own = /^#!\[(cfg\(.*\))\]/m.exec((await files.read(path)) ?? "")?.[1];
  if (own && needsTests(own.replace(/\s/g, ""))) return true;
  const module = path.replace(/(\/mod)?\.rs$/, "");
  const [dir, name] = [posix.dirname(module), posix.basename(module)];
  const parents = [`${dir}.rs`, ...["mod", "lib", "main"].map((file) => posix.join(dir, `${file}.rs`))];
  for (const parent of parents.filter((candidate) => candidate !== path && files.paths.includes(candidate))) {
    const outline = await outlineOf(parent, (await files.read(parent)) ?? "");
    const line = outline?.items.find(({ node, names }) => bare(node).type === "ModItem" && names[0] === name);
    if (line) return isTestItem(line.node) || (/test/.test(dir) && isRustTestModule(parent, files));
  }
  return false;
}

function rustDoctests(text: string): string[] {
  const blocks: string[][] = [];
  let open: string[] | undefined;
  for (const line of text.split("\n")) {
    const doc = /^\/\/[/!](.*)/.exec(line.trim())?.[1]?.trim();
    if (doc === undefined) open = undefined;
    else if (!/^(```|~~~)/.test(doc)) open?.push(doc);
    else if (open) open = undefined;
    else {
      open = [doc];
      if (/^[`~]+\s*($|rust|should_panic|no_run|compile_fail|edition)/.test(doc)) blocks.push(open);
    }
  }
  return blocks.map((lines) => lines.join("\n"));
}

/** Each example is a `>>>` line and the lines that follow it. */
function pythonDoctests(text: string): string[] {
  const examples: string[][] = [];
  let open: string[] | undefined;
  for (const line of text.split("\n").map((line) => line.trim())) {
    if (line.startsWith(">>>")) {
      open = [];
      examples.push(open);
    } else if (/^("""|'''|$)/.test(line)) open = undefined;
    open?.push(line);
  }
  return examples.map((lines) => lines.join("\n"));
}

/** The tests in a source file that cannot be moved without its code, each as a text that changes when the test does. */
export async function fixedTestsOf(path: string, source: string): Promise<string[]> {
  if (path.endsWith(".rs")) return rustDoctests(normalized(source));
  if (path.endsWith(".py")) return pythonDoctests(normalized(source));
  if (!source.includes("import.meta.vitest")) return [];
  const blocks = (await outlineOf(path, source))?.items.filter(({ node }) =>
    /^if\s*\(import\.meta\.vitest/.test(node.text),
  );
  return (blocks ?? []).flatMap(({ node }) => partsOf(node.children.at(-1)).map(hashOf));
}
