import type { AgentNode, Node } from "@espalier/trellis-ir";
import type { ReactNode } from "react";
import { joined, spaced } from "../model/format.js";
import { numbered } from "../parts.js";

export function Assignment({ node: { goal, acceptance, inputs, paths, critical } }: { node: AgentNode }): ReactNode {
  const grants = joined(
    inputs?.length ? `Reads ${inputs.join(", ")}` : undefined,
    paths && `May change ${paths.join(", ") || "nothing"}`,
    critical && `Critical: ${spaced(critical.category)}, about ${critical.estimatedLines} lines. ${critical.invariant}`,
  );
  return (
    <>
      <p className="prose">{goal}</p>
      {acceptance.map(({ id, requirement }) => (
        <small key={id} className="prose">
          {id}: {requirement}
        </small>
      ))}
      {grants && <small className="prose">{grants}</small>}
    </>
  );
}

/** A program as it was written. It says nothing of what ran. */
export function Program({ node }: { node: Node }): ReactNode {
  if (node.tag === "agent") {
    return (
      <div className="planned">
        <p>
          <strong>{node.id}</strong> <small>{joined(node.role, spaced(node.work))}</small>
        </p>
        <Assignment node={node} />
      </div>
    );
  }
  return (
    <div className={`program ${node.tag}`}>
      <small>{node.tag === "sequence" ? "In order" : "In parallel"}</small>
      {numbered(node.tag === "sequence" ? node.steps : node.branches).map(([key, member]) => (
        <Program key={key} node={member} />
      ))}
    </div>
  );
}
