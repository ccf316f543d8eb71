// The tests of node:test, Vitest, Jest, Mocha and their like, in JavaScript and TypeScript.

import { anyText } from "../compare-tests.js";
import type { Block, Item, Language } from "../outline.js";
import { childOf, descendants, hashOf, partsOf, type Syntax, textsOf, unquoted } from "../syntax.js";
import { after, checksCases } from "./common.js";

const suiteWord = /^[fx]?(describe|suite|context)$/;
const testWord = /^[fx]?(it|test|specify)$/;
const hookWord = /^(before|after)(Each|All)?$|^(extend|use|configure|step)$/;
const functions = /^(ArrowFunction|FunctionExpression|FunctionDeclaration|MethodDeclaration)$/;
const declarations = /^(Variable|Function|Class|TypeAlias|Interface|Enum|Ambient)Declaration$/;
const patching =
  /^(exit|abort|kill|eval|mock|doMock|spyOn|stub\w*|useFakeTimers|assign|definePropert\w+|extend|chdir)$/;

/** The words of a callee: `test.each(rows)` gives `test` and `each`. */
function wordsOf(node: Syntax | undefined): string[] {
  if (node?.type === "VariableName") return [node.text];
  if (node?.type === "MemberExpression") return [...wordsOf(node.children[0]), node.children.at(-1)?.text ?? ""];
  return /^(Call|TaggedTemplate|Instantiation)Expression$/.test(node?.type ?? "") ? wordsOf(node?.children[0]) : [""];
}

/** Whether running the statement may change something that tests share, or end the process. */
function patches(statement: Syntax): boolean {
  return descendants(statement, (node) => !functions.test(node.type)).some(({ type, children: [first] }) => {
    if (type === "AssignmentExpression") return first?.type === "MemberExpression";
    if (type !== "CallExpression") return type === "delete" || type === "ReturnStatement";
    return functions.test(first?.type ?? "") || patching.test(wordsOf(first).at(-1) ?? "");
  });
}

function titleOf(node: Syntax, hasCases: boolean): string {
  if (node.type !== "String" && node.type !== "TemplateString") return anyText;
  if (/\\[ux]/.test(node.text)) return anyText;
  const text = unquoted(node.text);
  const [start, end] = [text.indexOf("${"), text.lastIndexOf("}")];
  const isComputed = node.type === "TemplateString" && start !== -1;
  const title = isComputed ? text.slice(0, start) + anyText + text.slice(end + 1) : text;
  return hasCases ? title.replace(/%[a-zA-Z#$%]|\$[\w#][\w.]*/g, () => anyText) : title;
}

function blockOf(node: Syntax | undefined, inTest = false): Block | undefined {
  if (!node) return undefined;
  const statements = node.type === "Block" ? partsOf(node) : [node];
  return { node, items: statements.map((statement) => itemOf(statement, inTest)) };
}

function callIn(node: Syntax | undefined): Syntax | undefined {
  if (/^(ExpressionStatement|AwaitExpression|UnaryExpression)$/.test(node?.type ?? ""))
    return callIn(node?.children.at(-1));
  return node?.type === "CallExpression" ? node : undefined;
}

function testOrSuite(node: Syntax, inTest: boolean): Item | undefined {
  const call = callIn(node);
  const all = wordsOf(call?.children[0]);
  // A subtest is a method of the test's context, as in `t.test(...)`.
  const words = inTest && all[1] === "test" && /^(t|ctx|context)$/.test(all[0] ?? "") ? all.slice(1) : all;
  const [name, ...rest] = partsOf(childOf(call, "ArgList"));
  const isSuite = words.some((word) => suiteWord.test(word));
  if (!name || !(suiteWord.test(words[0] ?? "") || testWord.test(words[0] ?? ""))) return undefined;
  if (words.some((word) => hookWord.test(word))) return undefined;
  const callback = [name, ...rest].findLast((argument) => functions.test(argument.type));
  const hasCases = words.includes("each") || words.includes("for");
  const options = rest.filter((argument) => argument.type === "ObjectExpression");
  return {
    kind: isSuite ? "suite" : "test",
    node,
    names: [],
    title: { text: titleOf(name, hasCases), node: name === callback ? { ...name, to: name.from } : name },
    block: blockOf(callback?.children.at(-1), !isSuite),
    // node:test does not report the tests of a suite that it skips.
    optional: hasCases || (isSuite && (words.length > 1 || options.length > 0 || words[0]?.startsWith("x"))),
    intrusive:
      words.some((word) => /^(only|fit|fdescribe)$/.test(word)) ||
      options.some((option) => /\bonly\b/.test(option.text)) ||
      // These calls are moved to the top of the file, wherever they stand.
      /\b(vi|jest)\.(mock|hoisted)\(/.test(node.text),
  };
}

/** A loop, a condition or a call of `forEach` that has tests in it. */
function groupOf(node: Syntax): Item | undefined {
  const call = callIn(node);
  const callback = partsOf(childOf(call, "ArgList")).findLast((argument) => functions.test(argument.type));
  const body = /^(For|If)Statement$/.test(node.type) ? node.children.at(-1) : callback?.children.at(-1);
  const block = node.type === "Block" ? blockOf(node) : blockOf(body);
  if (!block?.items.some((item) => item.kind === "test" || item.kind === "suite")) return undefined;
  // A hook in a loop belongs to the suite around the loop.
  const intrusive = block.items.some((item) => item.kind === "other");
  return { kind: "suite", node, names: [], block, optional: true, intrusive };
}

function importOf(node: Syntax): Item {
  const from = hashOf(childOf(node, "String") ?? node);
  const tokens = descendants(node).filter((token) => token.children.length === 0);
  const grouped = new Set(childOf(node, "ImportGroup")?.children);
  const bound = tokens.flatMap((token, at) => {
    if (token.type !== "VariableDefinition") return [];
    const original = tokens[at - 1]?.type === "as" ? tokens[at - 2]?.text : grouped.has(token) ? token.text : "default";
    return [{ name: token.text, source: `${original} ${from}` }];
  });
  if (bound.length === 0) return { kind: "other", node, names: [] };
  return { kind: "import", node, names: bound.map(({ name }) => name), sources: bound.map(({ source }) => source) };
}

function definitionOf(node: Syntax, declaration: Syntax): Item {
  const [, pattern, , value] = declaration.children;
  const takesApart = pattern?.type === "ObjectPattern" && declaration.children.length === 4;
  if (takesApart && value && /^(require\(|await import\(|\w+$)/.test(value.text)) {
    const properties = partsOf(pattern);
    const names = properties.map((property) => textsOf(property, "VariableDefinition")[0] ?? "");
    return { kind: "import", node, names, sources: properties.map((property) => hashOf(property) + hashOf(value)) };
  }
  const names = declaration.children.flatMap((child) => {
    if (/^(Variable|Type)Definition$/.test(child.type)) return [child.text];
    return child.type.endsWith("Pattern") ? textsOf(child, "VariableDefinition") : [];
  });
  return { kind: "definition", node, names, intrusive: patches(node) };
}

function itemOf(node: Syntax, inTest: boolean): Item {
  if (node.type === "ImportDeclaration") return importOf(node);
  const declaration = node.type === "ExportDeclaration" ? node.children.at(-1) : node;
  if (!inTest && declaration && declarations.test(declaration.type)) return definitionOf(node, declaration);
  const found = testOrSuite(node, inTest) ?? (inTest ? undefined : groupOf(node));
  return found ?? { kind: "other", node, names: [], intrusive: !inTest && patches(node) };
}

/** The object of `Object.entries(object)`, or else the expression itself. */
const entriesOf = (node: Syntax | undefined): Syntax | undefined =>
  /^Object\.(entries|keys|values)$/.test(node?.children[0]?.text ?? "") ? partsOf(childOf(node, "ArgList"))[0] : node;

export const javascript: Language = {
  async parser(path) {
    const { parser } = await import("@lezer/javascript");
    return parser.configure({ dialect: path.endsWith(".tsx") ? "ts jsx" : path.endsWith("ts") ? "ts" : "jsx" });
  },
  items: (root) => partsOf(root).map((node) => itemOf(node, false)),
  uses: /^(VariableName|TypeName)$/,
  binds: /^VariableDefinition$/,
  casesOf(node) {
    const [first, second] = node.children;
    if (node.type === "ForStatement")
      return second && checksCases(node) ? entriesOf(after(second, "of") ?? after(second, "in")) : undefined;
    if (node.type !== "CallExpression" || first?.type !== "MemberExpression") return undefined;
    const method = first.children.at(-1)?.text;
    if (method === "each" || method === "for") return entriesOf(partsOf(childOf(node, "ArgList"))[0]);
    return method === "forEach" && checksCases(node) ? entriesOf(first.children[0]) : undefined;
  },
  assignment: (node) =>
    node.type === "VariableDeclaration" ? [childOf(node, "VariableDefinition"), after(node, "Equals")] : undefined,
  listOf(node) {
    const list = node.children[1]?.type === "as" ? node.children[0] : node;
    if (list?.type !== "ObjectExpression") return list?.type === "ArrayExpression" ? list : undefined;
    // A second entry with the same key would replace the first.
    const keys = partsOf(list).map((entry) => hashOf(entry.children[0] ?? entry));
    return new Set(keys).size === keys.length ? list : undefined;
  },
};
