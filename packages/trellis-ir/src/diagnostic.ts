export type DiagnosticCode =
  // The text holds no single JSON value.
  | "empty_reply"
  | "refusal"
  | "cut_off"
  | "no_json"
  | "invalid_json"
  | "competing_objects"
  | "reply_too_large"
  // The value has the wrong form.
  | "invalid_shape"
  | "unknown_key"
  // The program may not run.
  | "cannot_delegate"
  | "invalid_id"
  | "duplicate_id"
  | "empty_field"
  | "role_cannot_do_work"
  | "missing_reference"
  | "later_reference"
  | "parallel_reference"
  | "too_many_nodes"
  | "too_nested"
  | "fanout_too_wide"
  | "invalid_concurrency"
  | "too_many_paths"
  | "invalid_path"
  | "path_outside_grant"
  | "author_too_deep"
  | "insufficient_fuel"
  | "critical_not_allowed"
  | "critical_required"
  | "critical_misplaced"
  | "critical_category"
  | "critical_paths"
  | "critical_lines"
  | "critical_review_missing"
  | "reviewer_not_independent"
  // The answer does not settle its assignment.
  | "criterion_missing"
  | "criterion_unknown"
  | "criterion_repeated"
  | "evidence_missing"
  | "verdict_missing"
  | "findings_missing"
  | "artifact_missing";

/** One problem with a reply, worded for the model that must mend it. */
export interface Diagnostic {
  code: DiagnosticCode;
  /** Where in the reply, such as `outcome.root.steps[1].inputs[0]`. Empty for the whole reply. */
  path: string;
  message: string;
  fix: string;
}

/** More problems than this help no repair, and they are paid for as prompt. */
export const maxDiagnostics = 100;

/** The first of a series, without computing the rest. */
export function firstProblems(series: Iterable<Diagnostic>): Diagnostic[] {
  const first: Diagnostic[] = [];
  for (const diagnostic of series) if (first.push(diagnostic) === maxDiagnostics) break;
  return first;
}

export function formatDiagnostic({ code, path, message, fix }: Diagnostic): string {
  return `${code}${path ? ` at ${path}` : ""}: ${message} ${fix}`;
}

export const shorten = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length).replace(/\p{Cs}$/u, "")}…` : text;

/** A model's own string, made safe to put inside a one-line message. */
export function quote(text: string): string {
  return JSON.stringify(shorten(text, 80));
}
