// The tests of Cargo.

import type { Item, Language } from "../outline.js";
import { childOf, descendants, partsOf, type Syntax } from "../syntax.js";
import { after, checksCases, titled } from "./common.js";

/** The item itself, without the attributes before it. */
export const bare = (node: Syntax): Syntax => (node.type === "AttributeItem" && node.children.at(-1)) || node;

/** Each attribute without its brackets and spaces, such as `cfg(test)`. */
const attributesOf = (node: Syntax): string[] =>
  node.children.flatMap(({ type, text }) => (type === "Attribute" ? [text.replace(/\s/g, "").slice(2, -1)] : []));

const testMark = /^(\w+::)*(test|rstest|test_case|quickcheck|wasm_bindgen_test)(\(|$)/;

/** Whether a condition such as `cfg(all(test,unix))` holds only when tests are built. */
export function needsTests(attribute: string): boolean {
  if (attribute === "cfg(test)") return true;
  if (!attribute.startsWith("cfg(all(")) return false;
  let depth = 0;
  for (const [token] of attribute.matchAll(/"[^"]*"|\w+|[()]/g)) {
    if (token === "test" && depth === 2) return true;
    depth += token === "(" ? 1 : token === ")" ? -1 : 0;
  }
  return false;
}

/** Whether the item exists only when tests are built. */
export function isTestItem(node: Syntax): boolean {
  const inner = childOf(childOf(bare(node), "DeclarationList"), "InnerAttribute")
    ?.text.replace(/\s/g, "")
    .slice(3, -1);
  return needsTests(inner ?? "") || attributesOf(node).some((mark) => needsTests(mark) || testMark.test(mark));
}

/** Each name that a `use` binds, with its whole path. */
function usesOf(node: Syntax, prefix: string): string[] {
  const list = node.type === "UseList" ? node : childOf(node, "UseList");
  if (!list) return [prefix + node.text.replace(/\s+/g, " ")];
  return partsOf(list).flatMap((part) => usesOf(part, prefix + node.text.slice(0, list.from - node.from)));
}

export function itemOf(node: Syntax): Item {
  const item = bare(node);
  const marks = attributesOf(node);
  const optional = marks.some((mark) => mark.startsWith("cfg(") && mark !== "cfg(test)");
  if (item.type === "UseDeclaration") {
    const sources = usesOf(item.children.at(-1) ?? item, marks.join());
    return {
      kind: "import",
      node,
      names: sources.map((path) => /(?<!\w)(?!self$|_$)\w+$/.exec(path)?.[0] ?? ""),
      sources,
    };
  }
  const title = titled(
    item.type === "ImplItem" ? undefined : childOf(item, "BoundIdentifier", "TypeIdentifier", "Identifier"),
  );
  const names = title ? [title.text] : [];
  const body = childOf(item, "DeclarationList");
  if (item.type === "ModItem" && body)
    return { kind: "suite", node, names, title, block: { node: body, items: itemsOf(body) }, optional };
  if (item.type === "FunctionItem" && marks.some((mark) => testMark.test(mark)))
    return { kind: "test", node, names, title, optional: optional || marks.some((mark) => mark.startsWith("wasm")) };
  if (item.type === "InnerAttribute")
    return { kind: /^#!\[(allow|warn)/.test(item.text) ? "definition" : "other", node, names };
  // A macro that stands among tests nearly always declares one.
  const isMacroCall = /^(MacroInvocation|ExpressionStatement)$/.test(item.type);
  return {
    kind: "definition",
    node,
    names: isMacroCall ? [] : names,
    intrusive: marks.some((mark) => /^(\w+::)?ctor/.test(mark)),
  };
}

function itemsOf(body: Syntax): Item[] {
  const items = partsOf(body).map(itemOf);
  const isConditional = items.some(({ node }) => /^#!\[cfg\((?!test\))/.test(node.text));
  return isConditional ? items.map((item) => ({ ...item, optional: true })) : items;
}

export const rust: Language = {
  parser: async () => (await import("@lezer/rust")).parser,
  items: itemsOf,
  uses: /^(Identifier|TypeIdentifier|ScopeIdentifier)$/,
  binds: /^BoundIdentifier$/,
  casesOf(node) {
    const cases = node.type === "ForExpression" && checksCases(node) ? after(node, "in") : undefined;
    if (!cases || !/^&|\.(into_)?iter\(\)$/.test(cases.text)) return cases;
    return descendants(cases).find(({ type }) => /^(Identifier|ArrayExpression|MacroInvocation)$/.test(type));
  },
  assignment: (node) =>
    /^(LetDeclaration|ConstItem|StaticItem)$/.test(node.type)
      ? [childOf(node, "BoundIdentifier"), node.children.at(-1)]
      : undefined,
  listOf(node) {
    const list = node.type === "ReferenceExpression" ? node.children.at(-1) : node;
    if (list?.type === "ArrayExpression") return list;
    // The elements of `vec![...]` are plain tokens, so only tuples can be told apart.
    const tokens = list?.text.startsWith("vec!") ? childOf(list, "BracketedTokens") : undefined;
    return partsOf(tokens).every(({ type }) => type === "ParenthesizedTokens") ? tokens : undefined;
  },
};
