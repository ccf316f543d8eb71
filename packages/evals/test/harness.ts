import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { openSqliteMemoryStore } from "@espalier/memory-core/sqlite";
import { scriptedAgent } from "@espalier/tool-context/testing";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { onTestFinished } from "vitest";
import { project } from "../../../test-support/project.js";
import { complete, delegate, node } from "../../../test-support/replies.mjs";
import { runExperiment } from "../src/index.js";

export const usage = { inputTokens: 90, outputTokens: 10, usd: 0.01 };

export const goalOf = ({ prompt }) => /<task_goal>\n(.*?)\n<\/task_goal>/s.exec(prompt)[1];
export const casesNamed = (...ids) => ids.map((id) => ({ id, prompt: `Paint the fence ${id}` }));

/** One agent in every role. It answers at once, with no worktree, unless `act` gives another reply. */
export function cast(act = (_request) => undefined, id = "scripted") {
  const agent = scriptedAgent(async (request) => (await act(request)) ?? complete(request.task.meta.trellis), {
    id,
    usage,
  });
  return { agent, agents: { sol: agent, fable: agent, terra: agent, luna: agent } };
}

/** The root has a worker call `edit` with the worktree. */
export const editing = (edit) => async (request) => {
  const { phase } = request.task.meta.trellis;
  if (phase === "initial") return delegate(node("edit", "luna", "execute", { goal: goalOf(request) }));
  if (phase === "worker") await edit(await request.workspace(), request);
};
export const writing = (path, text) => editing((dir) => writeFile(join(dir, path), text));

export function closing(resource) {
  onTestFinished(() => resource.close());
  return resource;
}

/** A repository, a journal and a memory store. */
export async function bench({ files = { "a.txt": "a\n", ".gitignore": "secret\n" }, ...given } = {}) {
  const repo = project(files);
  const { cwd, stateDir } = repo;
  const journal = closing(given.journal ?? (await openSqliteJournal({ path: join(stateDir, "journal.db") })));
  const memoryStore = closing(
    given.memoryStore ?? (await openSqliteMemoryStore({ path: join(stateDir, "memory.db") })),
  );
  const options = { cwd, stateDir, journal, memoryStore, sandbox: false };
  const run = ({ agents, trellis = {}, ...experiment }, more = {}) =>
    runExperiment(
      {
        ...{ name: "test", repetitions: 1, trustAgents: true, arms: { baseline: {} }, cases: casesNamed("a") },
        ...experiment,
        trellis: { agents, maxConcurrency: 1, ...trellis },
      },
      { ...options, ...more },
    );
  return { ...repo, journal, memoryStore, options, run };
}

/** A report without what depends on the clock or on the experiment's id. */
export function timeless({ id, spend: _spend, comparisons, ...report }) {
  const rest = { ...report, comparisons: comparisons.filter(({ measure }) => measure !== "timeMs") };
  // A block names each memory by an id that follows from its bank's name, so its size varies by a few tokens.
  const steady = (key, value) => (key === "timeMs" ? 0 : key === "recalledTokens" ? value > 0 : value);
  return JSON.parse(JSON.stringify(rest, steady).replaceAll(`${id}.`, "ID."));
}
