// The tests of `go test`.

import type { Block, Item, Language } from "../outline.js";
import { childOf, descendants, partsOf, type Syntax } from "../syntax.js";
import { after, checksCases, titled } from "./common.js";

const specsOf = (node: Syntax): Syntax[] =>
  partsOf(childOf(node, "SpecList") ?? node).filter(({ type }) => type.endsWith("Spec"));

function importOf(node: Syntax): Item {
  const path = childOf(node, "String")?.text.slice(1, -1) ?? "";
  const name = node.children.length > 1 ? (node.children[0]?.text ?? "") : "";
  if (name === "_" && path !== "embed") return { kind: "other", node, names: [], intrusive: true };
  // The compiler refuses an import whose name is taken.
  return { kind: "import", node, names: [""], sources: [`${name} ${path}`] };
}

/** The statements of a test, of which each `t.Run(...)` is a subtest. */
function subtestsOf(node: Syntax | undefined): Block | undefined {
  const itemOf = (statement: Syntax): Item => {
    const [name, run] = partsOf(childOf(childOf(statement, "CallExpr"), "Arguments"));
    if (!/^\w+\.Run\(/.test(statement.text)) return { kind: "other", node: statement, names: [] };
    return { kind: "test", node: statement, names: [], title: titled(name), block: subtestsOf(childOf(run, "Block")) };
  };
  return node && { node, items: partsOf(node).map(itemOf) };
}

function functionOf(node: Syntax, optional: boolean): Item {
  const title = titled(childOf(node, "DefName", "FieldName"));
  const name = title?.text ?? "";
  const isMethod = node.type === "MethodDecl";
  if (isMethod ? /^(Setup|TearDown|Before|After)(Test|Suite|SubTest)$/.test(name) : /^(init|TestMain)$/.test(name))
    return { kind: "other", node, names: [], intrusive: !isMethod };
  const names = isMethod ? [] : [name];
  if (!/^(Test|Fuzz|Example)(?![a-z])/.test(name)) return { kind: "definition", node, names };
  const isSilent = name.startsWith("Example") && !/\/\/\s*(unordered )?output:/i.test(node.text);
  const block = subtestsOf(childOf(node, "Block"));
  return { kind: "test", node, names, title, block, optional: optional || isMethod || isSilent };
}

function definitionOf(node: Syntax): Item {
  const names = node.children.filter(({ type, text }) => type === "DefName" && text !== "_").map(({ text }) => text);
  const calls = descendants(node, ({ type }) => type !== "FunctionLiteral").filter(({ type }) => type === "CallExpr");
  return {
    kind: "definition",
    node,
    names,
    intrusive: calls.some(({ text }) => /^(func\b|os\.(Exit|Setenv))/.test(text)),
  };
}

export const go: Language = {
  parser: async () => (await import("@lezer/go")).parser,
  items(root, path) {
    const forOneSystem = /_(windows|darwin|linux|\w+bsd|js|wasm|arm64|amd64|386)_test\.go$/.test(path);
    return partsOf(root).flatMap((node): Item[] => {
      if (node.type === "ImportDecl") return specsOf(node).map(importOf);
      if (/^(Function|Method)Decl$/.test(node.type)) return [functionOf(node, forOneSystem)];
      // The value of `iota` depends on a constant's place in its group.
      if (/^(Var|Const|Type)Decl$/.test(node.type))
        return /\biota\b/.test(node.text) ? [definitionOf(node)] : specsOf(node).map(definitionOf);
      return [{ kind: node.text.startsWith("//go:embed") ? "definition" : "other", node, names: [] }];
    });
  },
  uses: /^(VariableName|TypeName)$/,
  binds: /^DefName$/,
  casesOf(node) {
    const range = node.type === "ForStatement" ? childOf(node, "RangeClause") : undefined;
    return range && checksCases(node) ? after(range, "range") : undefined;
  },
  assignment: (node) =>
    /^Var(Decl|Spec)$/.test(node.type) ? [childOf(node, "DefName"), node.children.at(-1)] : undefined,
  listOf: (node) => (node.type === "TypedLiteral" ? childOf(node, "LiteralValue") : undefined),
};
