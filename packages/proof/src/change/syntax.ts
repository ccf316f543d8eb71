// A syntax tree without comments and layout, so that code which was only reformatted has the same hash.

import { createHash } from "node:crypto";
import type { Parser, TreeCursor } from "@lezer/common";

export interface Syntax {
  /** The grammar's name for the node. A token that the grammar leaves unnamed has its text here. */
  type: string;
  from: number;
  to: number;
  /** The source, as written. */
  text: string;
  children: Syntax[];
}

export const errorType = "⚠";
const quoted = /^(String|StringLiteral|TextBlock|TemplateString|FormatString|RawString|Char|Rune|RegExp)$/;
/** Comments that a compiler or a runner obeys. */
const directive = /^\/\/(go:|\s*\+build)|@(jest|vitest)-environment/;
const keepsSemicolons = /Tokens$|^(For|Array)/;

function read(cursor: TreeCursor, source: string, keepComments: boolean): Syntax {
  const { name: type, from, to } = cursor;
  const node: Syntax = { type, from, to, text: source.slice(from, to), children: [] };
  if (quoted.test(type) || !cursor.firstChild()) return node;
  // The comments of a Go example hold its expected output.
  const keep = keepComments || (type === "FunctionDecl" && node.text.startsWith("func Example"));
  const children: Syntax[] = [];
  let at = from;
  const addUnnamed = (end: number): void => {
    for (const { 0: text, index } of source.slice(at, end).matchAll(/\w+|[^\s\\]/g))
      children.push({ type: text, from: at + index, to: at + index + text.length, text, children: [] });
  };
  do {
    addUnnamed(cursor.from);
    const child = read(cursor, source, keep);
    if (keep || !child.type.endsWith("Comment") || directive.test(child.text)) children.push(child);
    at = cursor.to;
  } while (cursor.nextSibling());
  cursor.parent();
  addUnnamed(to);
  node.children = children.filter((child, index) => !isLayout(type, child, children[index + 1]));
  const inner = type === "ParenthesizedExpression" && node.children.length === 3 && node.children[1];
  return inner || node;
}

/** Whether a formatter may add or remove this token. */
function isLayout(parent: string, { type }: Syntax, next: Syntax | undefined): boolean {
  if (type === ";") return !keepsSemicolons.test(parent);
  if (type === ",") return !next || /^[)\]}]$/.test(next.type);
  return (type === "(" || type === ")") && (parent === "ParamList" || parent === "ImportStatement");
}

export const parse = (parser: Parser, source: string): Syntax => read(parser.parse(source).cursor(), source, false);

export const digest = (...parts: string[]): string =>
  createHash("sha256").update(parts.join("\0")).digest("base64url").slice(0, 16);

/** The text between the quotes of a plain string, with the usual escapes resolved. */
export function unquoted(text: string): string {
  const escapes: Record<string, string> = { n: "\n", t: "\t", r: "\r" };
  return text.slice(1, -1).replace(/\\(.)/gs, (_, character: string) => escapes[character] ?? character);
}

const hashes = new WeakMap<Syntax, string>();

export function hashOf(node: Syntax): string {
  let hash = hashes.get(node);
  if (hash !== undefined) return hash;
  if (node.children.length > 0) hash = digest(node.type, ...node.children.map(hashOf));
  else hash = node.type === "String" ? node.text.replace(/\\?['"]/g, '"') : node.text;
  hashes.set(node, hash);
  return hash;
}

/** The hash of a node without some of the nodes in it. */
export function hashWithout(node: Syntax, ...parts: (Syntax | undefined)[]): string {
  if (parts.includes(node)) return "";
  if (!parts.some((part) => part && part.from >= node.from && part.to <= node.to)) return hashOf(node);
  return digest(node.type, ...node.children.map((child) => hashWithout(child, ...parts)));
}

export const childOf = (node: Syntax | undefined, ...types: string[]): Syntax | undefined =>
  node?.children.find((child) => types.includes(child.type));

/** A node and all the nodes in it, in source order. It does not look into those for which `enters` is false. */
export function descendants(root: Syntax, enters: (node: Syntax) => boolean = () => true): Syntax[] {
  const found: Syntax[] = [];
  const visit = (node: Syntax): void => {
    found.push(node);
    if (enters(node)) node.children.forEach(visit);
  };
  visit(root);
  return found;
}

export const textsOf = (root: Syntax, type: string): string[] =>
  descendants(root).flatMap((node) => (node.type === type ? [node.text] : []));

/** The statements of a block, the arguments of a call, or the elements of a list. */
export const partsOf = (node: Syntax | undefined): Syntax[] =>
  node?.children.filter((child) => !/^[,:()[\]{}]$/.test(child.type)) ?? [];
