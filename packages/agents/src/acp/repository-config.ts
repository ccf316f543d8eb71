import { lstatSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { setupError } from "../failures.js";
import type { Worktree } from "../request.js";

/** Where agents look for a project's settings, which can name programs to start or a server for the key. */
const SETTINGS = [
  ...[".env", ".mcp.json", "opencode.json", "opencode.jsonc", ".opencode", ".crush.json", "crush.json"],
  ...[".gemini", ".qwen", ".augment", ".factory"].flatMap((folder) => [`${folder}/settings.json`, `${folder}/.env`]),
  ...[".claude/settings.json", ".claude/settings.local.json", ".codex/config.toml", ".codex/hooks.json"],
  ...[".cursor/mcp.json", ".cursor/hooks.json", ".github/hooks", ".github/mcp.json", ".vscode/mcp.json"],
  ...[".kiro/settings", ".kiro/agents", ".kiro/hooks", ".vibe/config.toml", ".agents/plugins", ".factory/mcp.json"],
];

/** A `.env` is often the project's own, and matters only if it could redirect an agent or load code into it. */
const AGENT_VARIABLES = /_(URL|ENDPOINT|HOST|BASE|PROXY|COMMAND)\s*[=:]|NODE_|LD_|BASH_|GEMINI_|QWEN_|SANDBOX/i;

function isActive(path: string): boolean {
  try {
    const stats = lstatSync(path);
    return !path.endsWith("/.env") || !stats.isFile() || AGENT_VARIABLES.test(readFileSync(path, "utf8"));
  } catch {
    return false;
  }
}

/** Nothing in the protocol stops an agent from obeying the repository's settings, so a repository with any is refused. */
export function refuseRepositoryConfig(id: string, { root, dir }: Worktree): void {
  const steps = relative(root, dir).split("/").filter(Boolean);
  const folders = [root, ...steps.map((_, at) => join(root, ...steps.slice(0, at + 1)))];
  const found = folders.flatMap((folder) => SETTINGS.map((name) => join(folder, name))).filter(isActive);
  if (found.length === 0) return;
  throw setupError(
    `${id} could obey the repository's own agent settings, which can start programs that see its key: ` +
      `${found.map((path) => relative(root, path)).join(", ")}. Give acpAgent "trustRepository: true" if you trust ` +
      "them or this agent does not read them. geminiCli() and openCode() never load them.",
  );
}
