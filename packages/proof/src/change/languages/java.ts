// The tests of JUnit and TestNG.

import type { Item, Language } from "../outline.js";
import { childOf, partsOf, type Syntax } from "../syntax.js";
import { after, checksCases, titled } from "./common.js";

const testMark = /^(Test|ParameterizedTest|RepeatedTest|TestFactory|TestTemplate|Theory)$/;
const hookMark = /^((Before|After)\w*|Rule|ClassRule|RegisterExtension|Override|Mock\w*|Spy\w*)$/;

function annotationsOf(node: Syntax): string[] {
  const marks = childOf(node, "Modifiers")?.children.filter(({ type }) => type.endsWith("Annotation")) ?? [];
  return marks.map((mark) => childOf(mark, "Identifier", "ScopedIdentifier")?.text.split(".").at(-1) ?? "");
}

function classOf(node: Syntax, isInner: boolean): Item {
  const title = titled(childOf(node, "Definition"));
  const body = childOf(node, "ClassBody");
  const block = body && { node: body, items: partsOf(body).map((member) => itemOf(member, node)) };
  const isAbstract = childOf(childOf(node, "Modifiers"), "abstract") !== undefined;
  // Maven leaves classes named `*IT` to a later phase, and may report a display name in place of a method's.
  const optional =
    isAbstract || (isInner && !annotationsOf(node).includes("Nested")) || /IT(Case)?$/.test(title?.text ?? "");
  return { kind: "suite", node, names: [title?.text ?? ""], title, block, optional };
}

function itemOf(node: Syntax, around?: Syntax): Item {
  if (node.type === "ImportDeclaration") {
    const source = node.children.map(({ text }) => text).join("");
    // Several static methods of one name can be imported side by side, but a single import hides one by `*`.
    return {
      kind: "import",
      node,
      names: [source.endsWith("*") ? "" : (source.split(".").at(-1) ?? "")],
      sources: [source],
    };
  }
  if (node.type === "ClassDeclaration") return classOf(node, around !== undefined);
  const marks = annotationsOf(node);
  const title = titled(childOf(childOf(node, "VariableDeclarator") ?? node, "Definition"));
  const names = title ? [title.text] : [];
  const isHook =
    marks.some((mark) => hookMark.test(mark)) || /^(setUp|tearDown|runTest|suite)$/.test(title?.text ?? "");
  if (isHook || !title || node.type === "ConstructorDeclaration") return { kind: "other", node, names };
  if (node.type !== "MethodDeclaration") return { kind: "definition", node, names };
  const isOldStyle = title.text.startsWith("test") && /TestCase$/.test(childOf(around, "Superclass")?.text ?? "");
  if (!isOldStyle && !marks.some((mark) => testMark.test(mark))) return { kind: "definition", node, names };
  return {
    kind: "test",
    node,
    names,
    title,
    optional: marks.some((mark) => /^(DisplayName|Tag|TestFactory)$/.test(mark)),
  };
}

export const java: Language = {
  parser: async () => (await import("@lezer/java")).parser,
  items: (root) => partsOf(root).map((node) => itemOf(node)),
  uses: /^(Identifier|TypeName)$/,
  casesOf(node) {
    if (node.type === "EnhancedForStatement") {
      const spec = childOf(node, "ForSpec");
      return spec && checksCases(node) ? after(spec, ":") : undefined;
    }
    if (node.type === "Annotation" && /^@(Value|Csv)Source\b/.test(node.text)) {
      const [first] = partsOf(childOf(node, "AnnotationArgumentList"));
      return first?.type === "ElementValuePair" ? first.children.at(-1) : first;
    }
    const givesCases =
      node.type === "MethodDeclaration" && /<Arguments>$/.test(childOf(node, "GenericType")?.text ?? "");
    return givesCases ? childOf(childOf(node, "Block"), "ReturnStatement")?.children[1] : undefined;
  },
  assignment: (node) => (node.type === "VariableDeclarator" ? [node.children[0], node.children.at(-1)] : undefined),
  listOf(node) {
    if (node.type.endsWith("ArrayInitializer")) return node;
    if (/^(\w+\.of|Arrays\.asList)\(/.test(node.text) && node.children[0]?.type === "Identifier")
      return childOf(node, "ArgumentList");
    return childOf(node, "ArrayInitializer");
  },
};
