import { realpath } from "node:fs/promises";
import type { AgentRequest, SandboxSetting } from "@espalier/tool-context";
import { probeSandbox } from "@espalier/workspace";
import { setupError } from "./failures.js";

/** A leased worktree. Both paths are free of symbolic links. */
export interface Worktree {
  root: string;
  /** Where the agent works: the root, or a folder below it. */
  dir: string;
}

export async function leaseWorktree(request: AgentRequest): Promise<Worktree> {
  const dir = await realpath(await request.workspace());
  return { dir, root: request.workspaceRoot ? await realpath(await request.workspaceRoot()) : dir };
}

export const sandboxOf = (request: AgentRequest): SandboxSetting => request.sandbox ?? { network: false };

export async function requireSandbox(sandbox: SandboxSetting): Promise<void> {
  if (sandbox === false) return;
  const probe = await probeSandbox();
  if (!probe.ok) throw setupError(probe.problem);
}

const PROGRESS_LENGTH = 120;

/** Reports one short line. Control characters, which a model could aim at the user's terminal, become spaces. */
export function reportProgress(request: AgentRequest, text: string): void {
  const line = text
    .slice(0, 10 * PROGRESS_LENGTH)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
  request.onProgress?.(line.length > PROGRESS_LENGTH ? `${line.slice(0, PROGRESS_LENGTH - 1)}…` : line);
}
