import { type BytePath, nameOf, parentOf } from "../paths.js";

/** An agent's sandbox protects these names by mounting over them, which leaves an empty file where none was. */
const PROTECTED_NAMES = new Set([
  ...[".bashrc", ".bash_profile", ".bash_login", ".bash_aliases", ".bash_logout", ".profile", ".zshrc", ".zprofile"],
  ...[".zshenv", ".gitconfig", ".gitmodules", ".ripgreprc", ".mcp.json", ".vscode", ".idea", ".netrc", ".npmrc"],
  ...[".yarnrc", ".yarnrc.yml", "bunfig.toml", "package.json", "package-lock.json", "yarn.lock", "pnpm-lock.yaml"],
]);
const ENV_FILE = /^\.env(\.(development|test|production))?(\.local)?$/;
const AGENT_FOLDER = /(^|\/)\.(claude|codex|agents|aws)(\/|$)/;

/** Whether a new file, if it is empty, was left by an agent CLI that ran in `prefix` or at the top. */
export function isPlaceholderPath(path: BytePath, prefix: BytePath): boolean {
  const name = nameOf(path);
  if (AGENT_FOLDER.test(path)) return name !== ".gitkeep" && name !== "__init__.py";
  return [prefix, ""].includes(parentOf(path)) && (PROTECTED_NAMES.has(name) || ENV_FILE.test(name));
}

/** Whether a file is one that tools leave wherever they run, so that nobody needs to hear that it was not saved. */
export function isLitter(path: BytePath): boolean {
  return /(^|\/)(__pycache__|\.(pytest|mypy|ruff)_cache|\.eslintcache|\.DS_Store)(\/|$)/.test(path);
}
