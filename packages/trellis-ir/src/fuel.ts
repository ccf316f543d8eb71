// Fuel is handed down, never shared: an author's allocation is fixed when its parent's program is accepted, and what
// remains of it depends only on its own subtree. So no order of scheduling can change who gets a turn.

import type { Limits } from "./limits.js";
import { agentNodes, isAuthorRole, isNestedAuthor, type Node, type Role } from "./protocol.js";

export interface FuelState {
  /** Turns left to this author and its descendants, after the turn in question. */
  remaining: number;
  /** Of the turn in question, from 0. */
  generation: number;
  limits: Pick<Limits, "maxAuthorGenerations">;
}

/** Whether the author can have another generation, which it needs to read the outcome of a program. */
export function canDelegate({ remaining, generation, limits }: FuelState): boolean {
  return remaining >= 1 && generation + 1 < limits.maxAuthorGenerations;
}

/** One turn for the author to conclude, and one for each Sol or Fable node. */
export function minimumFuel(nodes: readonly { role?: Role }[]): number {
  return 1 + nodes.filter((node) => isAuthorRole(node.role)).length;
}

/**
 * The allocation of each Sol or Fable node of an accepted program, by id. Beyond the minimum, the author holds back
 * up to one turn for each generation it has left. Nested authors share the rest equally, any remainder in program
 * order. Critical work gets exactly one turn.
 */
export function allocateFuel(program: Node, { remaining, generation, limits }: FuelState): Map<string, number> {
  const payers = agentNodes(program).filter((node) => isAuthorRole(node.role));
  const authors = payers.filter(isNestedAuthor);
  const generationsLeft = limits.maxAuthorGenerations - generation - 1;
  const shared = Math.max(0, remaining - minimumFuel(payers) - generationsLeft);
  const allocations = new Map(payers.map((node) => [node.id, 1]));
  for (const [index, { id }] of authors.entries()) {
    allocations.set(id, 1 + Math.floor(shared / authors.length) + (index < shared % authors.length ? 1 : 0));
  }
  return allocations;
}
