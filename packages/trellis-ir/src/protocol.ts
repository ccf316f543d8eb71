export const roles = ["sol", "fable", "terra", "luna"] as const;
export type Role = (typeof roles)[number];
export type AuthorRole = "sol" | "fable";

export const workKinds = [
  "refine_goal",
  "plan",
  "synthesize",
  "research",
  "poc",
  "review",
  "preview",
  "execute",
] as const;
export type Work = (typeof workKinds)[number];

export const criticalCategories = [
  "security_boundary",
  "data_integrity",
  "concurrency_invariant",
  "protocol_core",
  "irreversible_migration",
] as const;
export type Category = (typeof criticalCategories)[number];

export interface Criterion {
  id: string;
  requirement: string;
}

export interface Critical {
  category: Category;
  invariant: string;
  estimatedLines: number;
}

export interface AgentNode {
  tag: "agent";
  id: string;
  role: Role;
  work: Work;
  goal: string;
  acceptance: Criterion[];
  /** Nodes that finish earlier, in this program or an earlier one by the same author. */
  inputs?: string[];
  /** The prefixes it may change. Its descendants inherit them and can only narrow them. */
  paths?: string[];
  critical?: Critical;
}

export type Node =
  { tag: "sequence"; steps: Node[] } | { tag: "parallel"; branches: Node[]; maxConcurrency?: number } | AgentNode;

export interface Judgement {
  id: string;
  status: "passed" | "failed" | "unknown";
  evidence: string[];
}

export interface Subworkflow {
  tag: "subworkflow";
  rationale: string;
  root: Node;
  /** The root's: if every node completes and the proof holds, the work ends without another turn. */
  final?: boolean;
}

export interface Complete<Result = unknown> {
  tag: "complete";
  summary: string;
  acceptance: Judgement[];
  verdict?: "pass" | "fail" | "mixed";
  findings?: string[];
  artifacts?: string[];
  risks?: string[];
  /** A commit subject for the change. */
  title?: string;
  lessons?: string[];
  /** Only in the root's reply, and only when the caller gave a schema for it. */
  result?: Result;
}

export interface Blocked {
  tag: "blocked";
  summary: string;
  tried: string[];
  needs: string;
}

export interface Reply {
  outcome: Subworkflow | Complete | Blocked;
  /** An author's own, for its next turn. */
  notes?: string;
}

/** What an agent is asked to do: a node of a program, or the caller's request. */
export type Assignment = Omit<AgentNode, "tag" | "inputs">;

export function isAuthorRole(role: Role | undefined): role is AuthorRole {
  return role === "sol" || role === "fable";
}

/** A Sol or Fable node delegates in its turn, unless it is critical work. */
export function isNestedAuthor(node: Partial<Pick<AgentNode, "role" | "work">>): boolean {
  return isAuthorRole(node.role) && node.work !== "execute";
}

/** Sol and Fable may `execute` only as critical work, which the validator checks separately. */
export function rolesFor(work: Work): readonly Role[] {
  if (work === "refine_goal") return ["sol", "fable"];
  if (work === "plan" || work === "synthesize") return ["sol", "fable", "terra"];
  return roles;
}

function childrenOf(node: Node): Node[] {
  if (node.tag === "agent") return [];
  return node.tag === "sequence" ? node.steps : node.branches;
}

/** In program order. */
export function agentNodes(node: Node): AgentNode[] {
  return node.tag === "agent" ? [node] : childrenOf(node).flatMap(agentNodes);
}
