export type WorkspaceErrorCode =
  | "command_not_found"
  | "spawn_failed"
  | "output_too_large"
  | "process_survived"
  | "sandbox_unavailable"
  | "git_unavailable"
  | "git_failed"
  | "not_a_repository"
  | "unsupported_repository"
  | "unresolved_conflict"
  | "invalid_argument"
  | "unknown_commit"
  | "lease_failed"
  | "lease_released"
  | "workspace_closed"
  | "branch_in_use"
  | "history_missing"
  | "remote_missing"
  | "remote_unavailable"
  | "remote_refused"
  | "fenced_out"
  | "apply_conflict"
  | "apply_failed";

/** Every expected failure of this package. `code` is stable; the message names the cause and the fix. */
export class WorkspaceError extends Error {
  override readonly name = "WorkspaceError";
  readonly code: WorkspaceErrorCode;
  /** The files at fault, for `apply_conflict` and `unresolved_conflict`. */
  readonly paths: readonly string[];

  constructor(code: WorkspaceErrorCode, message: string, options: { cause?: unknown; paths?: readonly string[] } = {}) {
    super(message, "cause" in options ? { cause: options.cause } : undefined);
    this.code = code;
    this.paths = options.paths ?? [];
  }
}

/** The `code` of a system error, such as `ENOENT`. */
export function errnoOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Names the first few of a list, for a message. */
export function someOf(names: readonly string[]): string {
  const shown = names.slice(0, 20).join(", ");
  return names.length > 20 ? `${shown} and ${names.length - 20} more` : shown;
}
