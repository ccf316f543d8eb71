// Inputs on which a plainer way of writing each parser takes minutes. Chance alone would seldom make them.

import { sortChange } from "@espalier/proof";
import { findBreach } from "@espalier/trellis-ir";
import { ClaudeEvents } from "../../packages/agents/src/claude/events.js";
import { callConfig } from "../../packages/agents/src/codex/config.js";
import { followChecks } from "../../packages/proof/src/checks/check-scripts.js";
import { publicMavenSettings, publicNpmrc } from "../../packages/workspace/src/sandbox/registry-settings.js";

const lines = (count, line) => Array.from({ length: count }, (_, at) => line(at));

function repeatEvent(event, count) {
  const reader = new ClaudeEvents({ channel: {}, tools: [], priced: true });
  for (let at = 0; at < count; at++) {
    reader.read(event);
    reader.usage();
    reader.isHopeless();
  }
}

const following = (path, text) => followChecks(["make", "sh run.sh"], { paths: [path], read: async () => text });

function sorting(path, text) {
  const [base, result] = ["", text].map((content) => ({ paths: [path], read: async () => content }));
  return sortChange({ base, result, changed: [{ path, status: "modified" }], checks: [] });
}

export const quadraticShapes = [
  (size) => sorting("CMakeLists.txt", "test_".repeat(size)),
  (size) => sorting("a.js", ' /* "'.repeat(size)),
  (size) => sorting("a.snap", "exports[".repeat(size)),
  (size) => callConfig({ prompt: "[$a](".repeat(size / 2), worktree: { dir: "/" }, secretNames: [] }),
  (size) => repeatEvent({ type: "stream_event", event: { type: "message_start" } }, size / 5),
  (size) => repeatEvent({ type: "system", subtype: "api_retry" }, size / 5),
  (size) => publicNpmrc(`a=b${" ".repeat(size)}c`),
  (size) => publicMavenSettings("<!--".repeat(size) + "<servers>".repeat(size)),
  (size) => publicMavenSettings("<mirrors>".repeat(size)),
  (size) => following("Makefile", lines(size / 10, (at) => `t${at}: t${at + 1}`).join("\n")),
  (size) => following("run.sh", "cd a; ./check.sh\n".repeat(size / 20)),
  (size) =>
    findBreach({ files: lines(size / 20, (at) => ({ path: `${at}` })) }, { paths: ["\u0301\u0316".repeat(500)] }),
];
