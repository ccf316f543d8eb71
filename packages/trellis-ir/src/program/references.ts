import { type Diagnostic, quote } from "../diagnostic.js";
import { type AgentDraft, agentDrafts, type Draft } from "./draft.js";
import { problem } from "./rules.js";

/** The containers above a node, outermost first, each with the index of the child that leads to it. */
type Route = { container: Draft; index: number }[];

function routes(draft: Draft, route: Route = []): [AgentDraft, Route][] {
  if (draft.tag === "agent") return [[draft, route]];
  return draft.children.flatMap((child, index) => routes(child, [...route, { container: draft, index }]));
}

function relation(reader: Route, source: Route): "earlier" | "later" | "parallel" | "self" {
  const fork = reader.findIndex((step, level) => step.index !== source[level]?.index);
  const [here, there] = [reader[fork], source[fork]];
  if (!here || !there) return "self";
  if (here.container.tag === "parallel") return "parallel";
  return there.index < here.index ? "earlier" : "later";
}

/** An id of this program hides the same id in an earlier one, except from the node that takes it over. */
export function checkReferences(root: Draft, earlierIds: ReadonlySet<string>): Diagnostic[] {
  const routeOf = new Map(routes(root));
  const routeById = new Map([...routeOf].map(([node, route]) => [node.id, route]));
  return agentDrafts(root).flatMap((node) =>
    (node.inputs ?? []).flatMap((id, index) => {
      const path = `${node.at}.inputs[${index}]`;
      const source = routeById.get(id);
      const found = source ? relation(routeOf.get(node) ?? [], source) : "missing";
      if (found === "earlier" || ((found === "missing" || found === "self") && earlierIds.has(id))) return [];
      if (found === "missing") {
        return problem(
          "missing_reference",
          path,
          `No node has the id ${quote(id)}.`,
          "Name an earlier node, not a file.",
        );
      }
      if (found === "parallel") {
        const fix = "Put the two in a sequence, or drop the input.";
        return problem("parallel_reference", path, `${quote(id)} runs in a parallel branch.`, fix);
      }
      const fix = "Move it before this node, or drop the input.";
      return problem("later_reference", path, `${quote(id)} does not finish before this node starts.`, fix);
    }),
  );
}
