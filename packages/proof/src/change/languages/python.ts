// The tests of pytest and unittest.

import type { Item, Language } from "../outline.js";
import { childOf, descendants, partsOf, type Syntax, textsOf } from "../syntax.js";
import { after, checksCases, titled } from "./common.js";

/** Names that a runner looks for in a module. */
const moduleHook =
  /^(pytest_\w+|pytestmark|collect_ignore\w*|load_tests|(set_?up|tear_?down)(_?module|_function)?|__test__|__getattr__)$/i;
/** Names that a runner looks for in a class, or that its tests inherit. */
const classHook =
  /^((async)?(set_?up|tear_?down)(_?class|_method)?|pytestmark|run|debug|skipTest|subTest|fail\w*|__\w+__)$/i;
const patching = /(^|\.)(_?exit|quit|exec|eval|setattr|patch|start|skip|importorskip|chdir)$/;
const sharedCode = /base|mixin|abstract|common|helper|util|support|shared|conftest/i;

const isDocstring = ({ type, children, text }: Syntax): boolean =>
  type === "ExpressionStatement" && children.length === 1 && children[0]?.type === "String" && !text.includes(">>>");

const patches = (statement: Syntax): boolean =>
  descendants(statement).some(
    ({ type, children }) => type === "CallExpression" && patching.test(children[0]?.text ?? ""),
  );

function importOf(node: Syntax): Item {
  const words = node.children.map((child) => child.text);
  const at = words.indexOf("import");
  const from = words.slice(1, at).join("");
  const entries = words
    .slice(at + 1)
    .join(" ")
    .split(" , ");
  if (entries.includes("*")) return { kind: "other", node, names: [] };
  // `import a.b` binds `a`, to the same module as any other import from `a` does.
  const names = entries.map((entry) =>
    / \. /.test(entry) && !/ as /.test(entry) ? "" : (entry.split(" ").at(-1) ?? ""),
  );
  return { kind: "import", node, names, sources: entries.map((entry) => `${from} ${entry}`) };
}

function assignmentOf(node: Syntax, hook: RegExp): Item {
  const end = node.children.findLastIndex((child) => child.type === "AssignOp");
  const targets = node.children
    .slice(0, end === -1 ? 1 : end)
    .filter(({ type }) => !/^(,|TypeDef|AssignOp)$/.test(type));
  const names = targets.map((target) => target.text);
  const isPlain = targets.every(({ type, text }) => type === "VariableName" && !hook.test(text));
  return { kind: isPlain ? "definition" : "other", node, names, intrusive: patches(node) };
}

interface Scope {
  inClass: boolean;
  /** The classes that other classes of the file extend. */
  extended: Set<string>;
}

function classOf(node: Syntax, definition: Syntax, scope: Scope): Item {
  const title = titled(childOf(definition, "VariableName"));
  const name = title?.text ?? "";
  const body = childOf(definition, "Body") ?? definition;
  const items = body === definition ? [] : itemsOf(body, { ...scope, inClass: true });
  const isCollected = name.startsWith("Test") || /TestCase/.test(childOf(definition, "ArgList")?.text ?? "");
  const optional = !isCollected || scope.extended.has(name) || sharedCode.test(name) || /__test__/.test(body.text);
  return { kind: "suite", node, names: [name], title, block: { node: body, items }, optional };
}

function itemOf(node: Syntax, scope: Scope): Item {
  const hook = scope.inClass ? classHook : moduleHook;
  if (node.type === "ImportStatement") return importOf(node);
  if (node.type === "AssignStatement") return assignmentOf(node, hook);
  const definition = (node.type === "DecoratedStatement" && node.children.at(-1)) || node;
  if (definition.type === "ClassDefinition") return classOf(node, definition, scope);
  // The usual last lines of a file do nothing under a runner.
  if (/^if __name__ == .__main__.:\s+unittest\.main\(\)\s*$/.test(node.text))
    return { kind: "definition", node, names: [] };
  if (definition.type !== "FunctionDefinition") return { kind: "other", node, names: [], intrusive: patches(node) };
  const title = titled(childOf(definition, "VariableName"));
  const names = [title?.text ?? ""];
  const decorators = node.text.slice(0, definition.from - node.from);
  if (title?.text.startsWith("test") && !/fixture/.test(decorators)) return { kind: "test", node, names, title };
  return { kind: hook.test(title?.text ?? "") || /autouse/.test(decorators) ? "other" : "definition", node, names };
}

function itemsOf(body: Syntax, scope: Scope): Item[] {
  const statements = partsOf(body).filter((node) => node.type !== "PassStatement" && !isDocstring(node));
  return statements.map((node) => itemOf(node, scope));
}

export const python: Language = {
  parser: async () => (await import("@lezer/python")).parser,
  // After `with (...):` the parser loses track of indentation, and it wants a value after `yield`.
  prepare: (text) =>
    text
      .replace(/(?<=\bwith )\(.{0,2000}?:(?=$| +#)/gms, (head) => `_${head.replaceAll(" as ", ", ")}`)
      .replace(/\byield(?=$| +#)/gm, "yield None"),
  items(root, path) {
    const classes = descendants(root).filter(({ type }) => type === "ClassDefinition");
    const bases = classes.flatMap((node) => childOf(node, "ArgList") ?? []);
    const extended = new Set(bases.flatMap((list) => textsOf(list, "VariableName")));
    const items = itemsOf(root, { inClass: false, extended });
    const name = path.slice(path.lastIndexOf("/") + 1);
    const isShared = !name.startsWith("test_") && sharedCode.test(name);
    return isShared ? items.map((item) => ({ ...item, optional: true })) : items;
  },
  // A parameter counts as a use, since it may ask for a fixture.
  uses: /^VariableName$/,
  usesMember: "PropertyName",
  casesOf(node) {
    if (node.type === "ForStatement") return checksCases(node) ? after(node, "in") : undefined;
    if (node.type !== "Decorator") return undefined;
    const values = partsOf(childOf(node, "ArgList"));
    const name = node.children.at(-2)?.text;
    return name === "parametrize" ? values[1] : name === "expand" ? values[0] : undefined;
  },
  assignment: (node) => (node.type === "AssignStatement" ? [node.children[0], node.children.at(-1)] : undefined),
  listOf: (node) => (/^(Array|Tuple)Expression$/.test(node.type) ? node : undefined),
};
