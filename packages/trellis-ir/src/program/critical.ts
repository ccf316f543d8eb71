import { type Diagnostic, quote } from "../diagnostic.js";
import type { CriticalExecutionPolicy } from "../limits.js";
import { normalizePath, under } from "../paths.js";
import { type AuthorRole, type Critical, isAuthorRole, roles } from "../protocol.js";
import { type AgentDraft, allDrafts, type Draft } from "./draft.js";
import { areIndependent, type ProgramRules, problem } from "./rules.js";

const handDown = "Give the work to terra or luna, without critical.";

function* checkAdmission(node: AgentDraft, critical: Critical, policy: CriticalExecutionPolicy): Iterable<Diagnostic> {
  const { allowedCategories, allowedPathPrefixes, maxChangedLines } = policy;
  if (!allowedCategories.includes(critical.category)) {
    const message = `The policy allows only ${allowedCategories.join(", ")}.`;
    yield problem("critical_category", `${node.at}.critical.category`, message, handDown);
  }
  if (critical.invariant.trim() === "") {
    yield problem("empty_field", `${node.at}.critical.invariant`, "It is empty.", "Say what must keep holding.");
  }
  const lines = critical.estimatedLines;
  if (!Number.isInteger(lines) || lines < 1 || lines > maxChangedLines) {
    const message = `The estimate must be a whole number from 1 to ${maxChangedLines}.`;
    yield problem(
      "critical_lines",
      `${node.at}.critical.estimatedLines`,
      message,
      `Narrow the change. Or: ${handDown}`,
    );
  }
  const paths = (node.paths ?? []).map(normalizePath);
  const isAllowed = under(allowedPathPrefixes);
  if (paths.length === 0 || paths.some((path) => path !== null && !isAllowed(path))) {
    const message = `Critical work must list paths, all under ${allowedPathPrefixes.join(", ")}.`;
    yield problem("critical_paths", `${node.at}.paths`, message, `List such paths. Or: ${handDown}`);
  }
}

function* checkReview(
  node: AgentDraft & { role: AuthorRole },
  next: Draft | undefined,
  rules: ProgramRules,
): Iterable<Diagnostic> {
  const reviewers = roles.filter((role) => areIndependent(rules, role, node.role));
  const choose = reviewers.length > 0 ? `Have it reviewed by ${reviewers.join(" or ")}.` : handDown;
  if (next?.tag !== "agent" || next.work !== "review" || !next.inputs?.includes(node.id ?? "")) {
    const message = `The next step of its sequence must be a review node with ${quote(node.id ?? "")} in its inputs.`;
    yield problem("critical_review_missing", node.at, message, choose);
  } else if (next.role && !reviewers.includes(next.role)) {
    const message = `${next.role} is the same agent as ${node.role}, which makes the change.`;
    yield problem("reviewer_not_independent", `${next.at}.role`, message, choose);
  }
}

export function* checkCriticalWork(root: Draft, rules: ProgramRules): Iterable<Diagnostic> {
  const nextStep = new Map<Draft, Draft | undefined>();
  for (const node of allDrafts(root)) {
    if (node.tag === "sequence")
      node.children.forEach((step, index) => void nextStep.set(step, node.children[index + 1]));
    if (node.tag !== "agent" || !node.role || !node.work) continue;
    const { role, critical } = node;
    const policy = rules.criticalExecutionPolicy;
    if (!isAuthorRole(role) || node.work !== "execute") {
      const message = "Only an execute node of sol or fable can be critical.";
      if (critical) yield problem("critical_misplaced", `${node.at}.critical`, message, "Remove critical.");
    } else if (!policy) {
      yield problem("critical_not_allowed", node.at, `This run has no policy that lets ${role} execute.`, handDown);
    } else if (!critical) {
      const message = `${role} may execute only as critical work.`;
      yield problem("critical_required", `${node.at}.critical`, message, `Add critical. Or: ${handDown}`);
    } else {
      yield* checkAdmission(node, critical, policy);
      yield* checkReview({ ...node, role }, nextStep.get(node), rules);
    }
  }
}
