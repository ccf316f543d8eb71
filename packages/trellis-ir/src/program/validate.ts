import { type Diagnostic, quote } from "../diagnostic.js";
import { minimumFuel } from "../fuel.js";
import { isNodeId } from "../ids.js";
import { listPaths, maxPathLength, normalizePath, under } from "../paths.js";
import { fitsInPacket } from "../prompts/packet.js";
import { isNestedAuthor, rolesFor } from "../protocol.js";
import { checkCriticalWork } from "./critical.js";
import { type AgentDraft, agentDrafts, allDrafts, type Draft } from "./draft.js";
import { checkReferences } from "./references.js";
import { canNestAuthors, type ProgramRules, problem } from "./rules.js";

const maxPaths = 256;

function* checkContainers(draft: Draft, rules: ProgramRules, level = 1): Iterable<Diagnostic> {
  if (draft.tag === "agent") return;
  const { maxNesting, maxFanout } = rules.limits;
  const { at, children, maxConcurrency: cap } = draft;
  if (children.length === 0) yield problem("empty_field", at, `The ${draft.tag} is empty.`, "Fill it or remove it.");
  if (level === maxNesting) {
    yield problem("too_nested", at, `Its children lie deeper than ${maxNesting} levels.`, "Flatten the program.");
  }
  if (draft.tag === "parallel" && children.length > maxFanout) {
    const message = `It has ${children.length} branches; the limit is ${maxFanout}.`;
    yield problem("fanout_too_wide", `${at}.branches`, message, "Merge some goals.");
  }
  if (cap !== undefined && (!Number.isInteger(cap) || cap < 1 || cap > rules.maxConcurrency)) {
    const message = `It must be a whole number from 1 to ${rules.maxConcurrency}.`;
    yield problem("invalid_concurrency", `${at}.maxConcurrency`, message, "Lower it or leave it out.");
  }
  for (const child of children) yield* checkContainers(child, rules, level + 1);
}

function* checkIds(nodes: AgentDraft[]): Iterable<Diagnostic> {
  const seen = new Set<string>();
  for (const { id, at } of nodes) {
    if (id === undefined) continue;
    if (!isNodeId(id)) {
      const fix = 'Use up to 64 letters, digits, "-", "_" or ".", starting with a letter or digit, and not "root".';
      yield problem("invalid_id", `${at}.id`, `${quote(id)} is not a usable id.`, fix);
    }
    if (seen.has(id)) yield problem("duplicate_id", `${at}.id`, `Two nodes have the id ${quote(id)}.`, "Rename one.");
    seen.add(id);
  }
}

function* checkAssignment({ at, goal, acceptance }: AgentDraft): Iterable<Diagnostic> {
  if (goal?.trim() === "") yield problem("empty_field", `${at}.goal`, "The goal is empty.", "State it.");
  if (acceptance?.length === 0) {
    yield problem("empty_field", `${at}.acceptance`, "The node has no criterion.", "Give at least one.");
  }
  const seen = new Set<string>();
  for (const [index, { id, requirement }] of (acceptance ?? []).entries()) {
    const path = `${at}.acceptance[${index}]`;
    if (id.trim() === "" || requirement.trim() === "") {
      yield problem("empty_field", path, "A criterion needs an id and a requirement.", "Fill both.");
    }
    if (seen.has(id))
      yield problem("duplicate_id", `${path}.id`, `Two criteria have the id ${quote(id)}.`, "Rename one.");
    seen.add(id);
  }
}

function* checkAuthority(node: AgentDraft, rules: ProgramRules): Iterable<Diagnostic> {
  const { at, role, work } = node;
  if (role && work && !rolesFor(work).includes(role)) {
    const fix = `Give it to ${rolesFor(work).join(" or ")}, or choose other work.`;
    yield problem("role_cannot_do_work", `${at}.role`, `${role} cannot do ${work}.`, fix);
  }
  if (isNestedAuthor(node) && !canNestAuthors(rules)) {
    const message = `Authors may nest only ${rules.limits.maxAuthorDepth} deep, and you are at that depth.`;
    yield problem("author_too_deep", `${at}.role`, message, "Use terra or luna.");
  }
}

function* checkPaths({ at, paths = [] }: AgentDraft, { paths: grant }: ProgramRules): Iterable<Diagnostic> {
  if (paths.length > maxPaths) {
    const message = `It lists ${paths.length} paths; the limit is ${maxPaths}.`;
    yield problem("too_many_paths", `${at}.paths`, message, "Name their folders instead.");
  }
  const isGranted = paths.length > 0 && grant && under(grant);
  for (const [index, given] of paths.slice(0, maxPaths).entries()) {
    const path = normalizePath(given);
    if (path === null) {
      const fix = `Name a file or folder relative to the workspace, in up to ${maxPathLength} characters, with no "..", glob or backslash.`;
      yield problem("invalid_path", `${at}.paths[${index}]`, `${quote(given)} is not a workspace path.`, fix);
    } else if (isGranted && !isGranted(path)) {
      const fix = `Stay under ${listPaths(grant)}.`;
      yield problem("path_outside_grant", `${at}.paths[${index}]`, `You may not change ${quote(given)}.`, fix);
    }
  }
}

function* checkTotals(root: Draft, rules: ProgramRules): Iterable<Diagnostic> {
  const count = allDrafts(root).length;
  const nodes = agentDrafts(root);
  if (count > rules.limits.maxNodes) {
    const message = `It has ${count} nodes, containers included; the limit is ${rules.limits.maxNodes}.`;
    yield problem("too_many_nodes", root.at, message, "Merge some goals.");
  } else if (!fitsInPacket([...(rules.earlierIds ?? []), ...nodes.map((node) => node.id ?? "")])) {
    const message = "With your earlier nodes, there are too many to report back to you.";
    yield problem("too_many_nodes", root.at, message, "Use fewer nodes or shorter ids.");
  }
  const needed = minimumFuel(nodes);
  if (needed > rules.remaining) {
    const message = `It needs ${needed} turns: yours and one for each sol or fable node. You have ${rules.remaining}.`;
    yield problem("insufficient_fuel", root.at, message, "Use fewer sol and fable nodes.");
  }
}

/** Every broken rule of a program. */
export function* checkProgram(root: Draft, rules: ProgramRules): Iterable<Diagnostic> {
  const nodes = agentDrafts(root);
  yield* checkTotals(root, rules);
  yield* checkContainers(root, rules);
  yield* checkIds(nodes);
  for (const node of nodes) {
    yield* checkAssignment(node);
    yield* checkAuthority(node, rules);
    yield* checkPaths(node, rules);
  }
  yield* checkReferences(root, new Set(rules.earlierIds));
  yield* checkCriticalWork(root, rules);
}
