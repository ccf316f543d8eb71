import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { cleanEnvironment, startModelServer } from "../../../test-support/model-server/index.js";
import { anthropic, claudeCode, codex, geminiCli, openaiCompatible, openCode } from "../src/index.js";

export { dummyKey, inOrder, schemaProblems } from "../../../test-support/model-server/index.js";
export { agentCliBin, describeWith } from "../../../test-support/services.js";

const factories = { anthropic, claudeCode, codex, geminiCli, openaiCompatible, openCode };

const definedIn = (env) => Object.fromEntries(Object.entries(env).filter(([, value]) => value !== undefined));

export const scriptedAgent = fileURLToPath(new URL("scripted-acp-agent.mjs", import.meta.url));

export const Answer = z.strictObject({ answer: z.string() });
export const done = { reply: { answer: "done" } };

export function tempFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "agents-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function write(folder, files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text, { mode: String(text).startsWith("#!") ? 0o755 : 0o644 });
  }
}

export const read = (...path) => readFileSync(join(...path), "utf8");

/** The command lines of all running processes. */
export const processes = () => execFileSync("ps", ["-A", "-ww", "-o", "args="], { encoding: "utf8" });

export const failureOf = (promise) =>
  promise.then(
    (value) => expect.unreachable(`It resolved to ${JSON.stringify(value)}`),
    (error) => error,
  );

/** A model server, a worktree, and the clean environment in place of this process's own until the test ends. */
export async function scene(script = () => done) {
  const server = await startModelServer(script);
  const clean = cleanEnvironment(server);
  for (const name of Object.keys(process.env)) if (name !== "TMPDIR") vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries(clean.env)) vi.stubEnv(name, value);
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await server.close();
    clean.remove();
  });
  const [dir, progress, totals] = [tempFolder(), [], []];
  const request = (overrides = {}) => ({
    prompt: "Do the task.",
    schema: Answer,
    tools: {},
    task: { runId: "run", id: "task", iteration: 0, attempt: 1, meta: {} },
    workspace: async () => dir,
    signal: new AbortController().signal,
    onProgress: (line) => progress.push(line),
    onUsage: (total) => totals.push(total),
    ...overrides,
  });
  const agent = (client, overrides = {}) => {
    const { factory, options } = clean.adapter(client);
    const env = options.env && { env: { ...definedIn(options.env), ...overrides.env } };
    return factories[factory]({ ...options, ...overrides, ...env });
  };
  const results = () => server.requests.at(-1).results;
  return { server, home: clean.home, env: clean.env, dir, progress, totals, request, agent, results };
}

/** Plants the login of a subscription for Claude Code. */
export function logIn(home) {
  const claudeAiOauth = {
    accessToken: "dummy-access",
    refreshToken: "dummy-refresh",
    expiresAt: Date.now() + 86_400_000,
    scopes: ["user:inference"],
    subscriptionType: "max",
  };
  write(home, { ".claude/.credentials.json": JSON.stringify({ claudeAiOauth }) });
}
