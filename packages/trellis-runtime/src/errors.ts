export type EspalierErrorCode =
  | "invalid_workflow"
  | "invalid_input"
  | "invalid_options"
  | "concurrency_mismatch"
  | "output_not_ready"
  | "agent_unavailable"
  | "sandbox_unavailable"
  | "workspace_unavailable"
  | "check_not_found"
  | "check_blocked"
  | "move_conflict"
  | "budget_unenforceable"
  | "uncommitted_work"
  | "secret_unavailable"
  | "run_exists"
  | "run_not_found"
  | "run_owned"
  | "run_discarded"
  | "run_changed"
  | "ownership_lost"
  | "journal_unusable";

/** Something that the caller must mend. The message names the cause and the fix. */
export class EspalierError extends Error {
  override readonly name = "EspalierError";
  readonly code: EspalierErrorCode;
  /** With `concurrency_mismatch`: the cap that the run must be given. */
  readonly requiredConcurrency: number | undefined;

  constructor(code: EspalierErrorCode, message: string, extra: { cause?: unknown; requiredConcurrency?: number } = {}) {
    super(message, { cause: extra.cause });
    this.code = code;
    this.requiredConcurrency = extra.requiredConcurrency;
  }
}

export function hasCode(error: unknown, ...codes: EspalierErrorCode[]): error is EspalierError {
  return error instanceof EspalierError && codes.includes(error.code);
}

/** The first ten of a list, one to an indented line of a message. */
export function someOf(items: readonly string[]): string {
  return [...items.slice(0, 10), ...(items.length > 10 ? [`and ${items.length - 10} more`] : [])].join("\n  ");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
