// What a test file consists of, in terms that are the same for every language.

import type { Parser } from "@lezer/common";
import { maxParsedLength, normalized } from "../checks/manifest.js";
import type { Declaration } from "./compare-tests.js";
import { descendants, digest, errorType, hashWithout, parse, type Syntax } from "./syntax.js";

/** One statement or member of a file, a suite or a class. */
export interface Item {
  /** A `definition` is a helper, a constant or a type. `other` is whatever may act on the tests around it. */
  kind: "test" | "suite" | "import" | "definition" | "other";
  node: Syntax;
  /** The names that it binds. */
  names: string[];
  /** For an import, where each of its names comes from. */
  sources?: string[];
  /** The title of a test or a suite, and the node that spells it. A loop around tests is a suite without a title. */
  title?: { text: string; node: Syntax };
  /** The items of a suite, or of a test that has subtests. */
  block?: Block;
  /** A runner may rightly leave it out, or report it under another name. */
  optional?: boolean;
  /** Adding it can change what other tests do, as `only` does. */
  intrusive?: boolean;
}

export interface Block {
  node: Syntax;
  items: Item[];
}

export interface Language {
  parser(path: string): Promise<Parser>;
  /** Rewrites what the parser gets wrong into something that it can read. */
  prepare?(text: string): string;
  items(root: Syntax, path: string): Item[];
  /** The types of the nodes that use a name, and of those that bind one locally. */
  uses: RegExp;
  binds?: RegExp;
  /** The type of the nodes that use a member of a class, if `uses` leaves them out. */
  usesMember?: string;
  /** The expression whose elements the node takes as cases, if it is a loop or gives a test its parameters. */
  casesOf(node: Syntax): Syntax | undefined;
  /** The name and the value, if the node gives a variable its value. */
  assignment(node: Syntax): [name: Syntax | undefined, value: Syntax | undefined] | undefined;
  /** The node whose children are the elements, if the expression spells out a list. */
  listOf(node: Syntax): Syntax | undefined;
}

export interface Outline extends Block {
  language: Language;
}

const languages: [RegExp, () => Promise<Language>][] = [
  [/\.[cm]?[jt]sx?$/, async () => (await import("./languages/javascript.js")).javascript],
  [/\.py$/, async () => (await import("./languages/python.js")).python],
  [/\.go$/, async () => (await import("./languages/go.js")).go],
  [/\.rs$/, async () => (await import("./languages/rust.js")).rust],
  [/\.java$/, async () => (await import("./languages/java.js")).java],
];

export const hasParser = (path: string): boolean => languages.some(([pattern]) => pattern.test(path));

/** Code that nests deeper than this is not read, since the functions over the tree are recursive. */
const maxDepth = 600;

function isTooDeep(root: Syntax): boolean {
  let level = [root];
  for (let depth = 0; depth < maxDepth && level.length > 0; depth++) level = level.flatMap((node) => node.children);
  return level.length > 0;
}

/** Undefined for a language that has no parser, and for a file that is binary or too large. */
export async function outlineOf(path: string, text: string): Promise<Outline | undefined> {
  const language = await languages.find(([pattern]) => pattern.test(path))?.[1]();
  if (!language || text.length > maxParsedLength || text.includes("\0")) return undefined;
  const parser = await language.parser(path);
  try {
    const node = parse(parser, language.prepare?.(normalized(text)) ?? normalized(text));
    return isTooDeep(node) ? undefined : { language, node, items: language.items(node, path) };
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

export function declaredTests(outline: Block): Declaration[] {
  const found: Declaration[] = [];
  const visit = (items: Item[], suites: string[], marks: string, optionalAround: boolean): void => {
    for (const { kind, node, title, block, optional: optionalItself } of items) {
      const titles = title ? [...suites, title.text] : suites;
      const optional = optionalAround || optionalItself === true;
      if (kind === "test")
        found.push({ titles, body: digest(marks, hashWithout(node, title?.node)), ...(optional && { optional }) });
      else if (block) visit(block.items, titles, marks + marksOf(node, block), optional);
    }
  };
  // After a syntax error, the parser may have put a test in the wrong suite.
  const hasErrors = descendants(outline.node).some((node) => node.type === errorType);
  visit(outline.items, [], "", hasErrors);
  return found;
}

/** The words in the head of a suite that switch its tests off. A test that moves between plain suites keeps its hash. */
function marksOf(suite: Syntax, block: Block): string {
  const head = descendants(suite, (node) => node !== block.node).filter((node) => node.children.length === 0);
  const mark = /^(skip\w*|todo|xdescribe|xcontext|xfail|runIf|Disabled\w*|Enabled\w+|Ignore)$/;
  return head.flatMap((node) => (mark.test(node.text) ? [node.text] : [])).join();
}
