import type { Diagnostic, DiagnosticCode } from "../diagnostic.js";
import type { FuelState } from "../fuel.js";
import type { CriticalExecutionPolicy, Limits } from "../limits.js";
import type { Role } from "../protocol.js";

/** All that decides whether one author's program may run. */
export interface ProgramRules extends FuelState {
  limits: Limits;
  /** The run's cap. A parallel's own cap cannot exceed it. */
  maxConcurrency: number;
  /** Of the author. The root is 0. */
  depth: number;
  /** The id of each node in the author's earlier programs. */
  earlierIds?: readonly string[];
  /** The author's own grant. Absent: the whole workspace. */
  paths?: readonly string[];
  criticalExecutionPolicy?: CriticalExecutionPolicy;
  /** The agents behind each role: several for a failover chain. */
  agentIds: Readonly<Record<Role, readonly string[]>>;
}

export function areIndependent({ agentIds }: Pick<ProgramRules, "agentIds">, one: Role, other: Role): boolean {
  return !agentIds[one].some((id) => agentIds[other].includes(id));
}

export function canNestAuthors({ depth, limits }: Pick<ProgramRules, "depth" | "limits">): boolean {
  return depth + 1 < limits.maxAuthorDepth;
}

export function problem(code: DiagnosticCode, path: string, message: string, fix: string): Diagnostic {
  return { code, path, message, fix };
}
