import type { Graph, GraphNode } from "@espalier/trellis-runtime";
import { oneLine } from "./terminal.js";

const dependent = "depends on outputs";

function labelOf(node: GraphNode): string {
  const described = (name: string, ...details: unknown[]): string => {
    const given = details.filter(Boolean);
    return oneLine(given.length > 0 ? `${name} (${given.join(", ")})` : name, 300);
  };
  switch (node.kind) {
    case "task": {
      const { id, kind, meta, memoryConfig } = node.descriptor;
      const memory = memoryConfig && `memory ${memoryConfig.banks.join(" + ")}`;
      return described(
        id,
        meta.trellis?.phase,
        node.agents?.join(", then ") ?? (kind === "run" && "function"),
        memory,
        node.conditional && dependent,
      );
    }
    case "sequence":
      return "Sequence";
    case "parallel":
      return described("Parallel", node.maxConcurrency && `${node.maxConcurrency} at once`);
    case "branch":
      return described("Branch", dependent);
    case "loop":
      return described(
        "Loop",
        `${node.conditional ? "up to " : ""}${node.maxIterations} times`,
        node.conditional && dependent,
      );
    case "trellis":
      return described(`Trellis ${node.id}`);
    case "dynamic":
      return described("…", node.reason);
  }
}

const childrenOf = (node: GraphNode): GraphNode[] => ("children" in node ? node.children : []);

export function graphAsText({ workflow, root }: Graph): string {
  const lines = (node: GraphNode, label = labelOf(node)): string[] => {
    const sides = node.kind === "branch" ? ["then", "else"] : [];
    return [
      label,
      ...childrenOf(node).flatMap((child, index) => lines(child, sides[index]).map((line) => `  ${line}`)),
    ];
  };
  return lines(root, oneLine(workflow)).join("\n");
}

/** Mermaid reads markup in labels, so all but letters, digits and harmless marks become its numeric entities. */
const quoted = (label: string): string =>
  `"${label.replace(/[^\p{L}\p{N} ,.()_/+…-]/gu, (char) => `#${char.codePointAt(0)};`)}"`;

export function graphAsMermaid({ workflow, root }: Graph): string {
  const lines = ["flowchart TD"];
  const box = (open: string, label: string, close: string, after: string[], arrow = "-->"): string => {
    const id = `n${lines.length}`;
    lines.push(`  ${id}${open}${quoted(label)}${close}`);
    for (const from of after) lines.push(`  ${from} ${arrow} ${id}`);
    return id;
  };
  /** Draws a node after the given ones, and gives those that what follows must wait for. */
  function draw(node: GraphNode, after: string[]): string[] {
    const inOrder = (start: string[]): string[] => childrenOf(node).reduce((ends, child) => draw(child, ends), start);
    if (node.kind === "sequence") return inOrder(after);
    if (node.kind === "dynamic") return [box("[/", labelOf(node), "/]", after, "-.->")];
    if (node.kind === "task") return [box("[", labelOf(node), "]", after, node.conditional ? "-.->" : "-->")];
    const head = box("{{", labelOf(node), "}}", after);
    if (node.kind === "parallel")
      return node.children.length > 0 ? node.children.flatMap((child) => draw(child, [head])) : [head];
    if (node.kind === "branch")
      return node.children.flatMap((side, index) =>
        draw(side, [box("(", index === 0 ? "then" : "else", ")", [head], "-.->")]),
      );
    const ends = inOrder([head]);
    if (node.kind === "loop") for (const end of ends) lines.push(`  ${end} -.-> ${head}`);
    return ends;
  }
  draw(root, [box("([", oneLine(workflow), "])", [])]);
  return lines.join("\n");
}
