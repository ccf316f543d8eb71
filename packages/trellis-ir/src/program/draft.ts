import { normalizePath } from "../paths.js";
import type { AgentNode, Node } from "../protocol.js";
import { agentNodeSchema } from "../reply/schemas.js";
import { isRecord } from "../reply/shape.js";

// A draft is as much of a program as can be read. The rules run on drafts, so one misspelt field does not hide the
// other problems from the single repair turn.

export interface AgentDraft extends Partial<Omit<AgentNode, "tag">> {
  tag: "agent";
  /** Its place in the reply. */
  at: string;
}

export interface ContainerDraft {
  tag: "sequence" | "parallel";
  at: string;
  children: Draft[];
  maxConcurrency?: number;
}

export type Draft = AgentDraft | ContainerDraft;

/** A container of one child is read as that child. */
export function readDraft(json: unknown, at: string): Draft {
  const node = isRecord(json) ? json : {};
  if (node.tag !== "sequence" && node.tag !== "parallel") {
    const fields = Object.entries(agentNodeSchema.shape)
      .map(([name, schema]) => [name, schema.safeParse(node[name]).data])
      .filter(([, value]) => value !== undefined && value !== null);
    return { ...Object.fromEntries(fields), tag: "agent", at };
  }
  const field = node.tag === "sequence" ? "steps" : "branches";
  const list = node[field];
  const children = (Array.isArray(list) ? list : []).map((child, index) =>
    readDraft(child, `${at}.${field}[${index}]`),
  );
  if (children.length === 1 && children[0]) return children[0];
  const { maxConcurrency } = node;
  return { tag: node.tag, at, children, ...(typeof maxConcurrency === "number" && { maxConcurrency }) };
}

export function allDrafts(draft: Draft): Draft[] {
  return draft.tag === "agent" ? [draft] : [draft, ...draft.children.flatMap(allDrafts)];
}

export function agentDrafts(draft: Draft): AgentDraft[] {
  return allDrafts(draft).filter((node) => node.tag === "agent");
}

/** Only for a draft with no diagnostics. An empty `paths` is read as an absent one. */
export function toProgram(draft: Draft): Node {
  if (draft.tag === "agent") {
    const { at: _at, paths, ...node } = draft;
    return { ...node, ...(paths?.length && { paths: paths.map(normalizePath) }) } as AgentNode;
  }
  const children = draft.children.map(toProgram);
  if (draft.tag === "sequence") return { tag: "sequence", steps: children };
  return { tag: "parallel", branches: children, ...(draft.maxConcurrency && { maxConcurrency: draft.maxConcurrency }) };
}
