// Tells whether a project's script can serve as a check, by the commands that it goes on to run.

import { posix } from "node:path";
import type { Reach } from "./check-scripts.js";

export const watchOrFixFlag =
  /^--(watch(All)?|fix(-only)?|write|apply(-unsafe)?|in-place|update(-?snapshots?)?|snapshot-update|ui)(=true)?$/i;

const watches =
  /^(nodemon|ptw|watchexec|entr|cargo watch|cypress open|vitest (watch|dev))( |$)|^(jest|vitest|mocha|tsc|ava)( .*)? -w( |$)|^ng test(?!.* --(no-watch|watch[= ]false))/;
const rewrites =
  /^(go (fmt|generate|mod tidy)|dprint fmt|lint-staged)( |$)|^(jest|vitest|ava)( .*)? -u( |$)|^(prettier|gofmt|gofumpt|goimports|shfmt)( .*)? -[ls]*w( |$)|^(clang-format|yapf|autopep8)( .*)? -i( |$)/;
/** Formatters that write unless they are told not to. */
const formats = /^(black|isort|oxfmt|rustfmt|(ruff|mix) format|(cargo( \+\S+)?|deno) fmt)( |$)/;
const onlyCompares = / (--check(-only)?|--diff|--list-different|-c)( |$)/;
const downloads =
  /^(curl|wget|docker(-compose)?|podman|codecov|coveralls|pre-commit|prek|tox|nox|uvx|pipx|pnpx|dlx|sync)( |$)|^(npm|pnpm|yarn|bun) (i|ci|install|add|audit|dlx)( |$)|^(pip3?|pipenv|go|cargo|playwright|apt(-get)?|brew) (install|get)( |$)|^git (clone|fetch|pull)( |$)|^(go run )?[\w@./-]+@(latest|next|v?\d)/;

/** A command as one line that starts with the tool's own name, also where Python or a package manager starts that. */
export function lineOf([program = "", ...args]: string[]): string {
  const line = [program.includes("@") ? program : posix.basename(program), ...args].join(" ").slice(0, 2000);
  return line.replace(/^(python[\d.]* -m|(npm|pnpm|yarn) exec( --)?|bunx|bun x) /, "");
}

/** Whether a command never ends, rewrites files or needs the network. */
function isUnfit(words: string[]): boolean {
  if (/^(echo|printf)$/.test(words[0] ?? "")) return false;
  if (words.some((word) => watchOrFixFlag.test(word))) return true;
  const line = lineOf(words);
  return [line, line.replace(/^(pnpm|yarn) /, "")].some(
    (text) =>
      [watches, rewrites, downloads].some((pattern) => pattern.test(text)) ||
      (formats.test(text) && !onlyCompares.test(text)),
  );
}

/** The commands behind the one that was followed. Those that only print or exit are left out. */
export const commandsBehind = ({ commands }: Reach): string[][] =>
  commands.flatMap(({ words }, at) => (at === 0 || /^(echo|printf|exit|true|:)$/.test(words[0] ?? "") ? [] : [words]));

/** The placeholder that `npm init` writes only prints and exits, and so cannot. */
export function canServe(reach: Reach): boolean {
  const commands = commandsBehind(reach);
  return commands.length > 0 && !commands.some(isUnfit);
}
