import assert from "node:assert/strict";
import { ClaudeEvents } from "../../packages/agents/src/claude/events.js";
import { callConfig } from "../../packages/agents/src/codex/config.js";
import { CodexEvents } from "../../packages/agents/src/codex/events.js";
import { classifyModelError } from "../../packages/agents/src/http/failures.js";
import { parseJson } from "../../packages/agents/src/json.js";
import { LineSplitter, Tail } from "../../packages/workspace/src/process/output.js";
import { damaged, soup, text } from "./inputs.js";

const stream = (event) => ({ type: "stream_event", event });
const usage = { input_tokens: 5, cached_input_tokens: 2, cache_read_input_tokens: 9, output_tokens: 1 };
const said = (block) => ({ type: "assistant", message: { id: "m", content: [block] } });
const result = { type: "result", subtype: "success", is_error: false, result: "Done", total_cost_usd: 0.1, usage };

const claudeEvents = [
  { type: "system", subtype: "init", tools: [] },
  { type: "system", subtype: "api_retry", error: "rate_limit", error_status: 429, retry_delay_ms: 5 },
  stream({ type: "message_start", message: { usage } }),
  stream({ type: "message_delta", usage }),
  stream({ type: "message_stop" }),
  said({ type: "text", text: "Hello" }),
  said({ type: "tool_use", name: "Bash", input: { command: "ls" } }),
  said({ type: "tool_use", name: "StructuredOutput", input: { answer: 1 } }),
  { type: "control_response", response: { response: { text: "Estimated cost: $0.21" } } },
  { type: "rate_limit_event", rate_limit_info: { status: "rejected", resetsAt: 5 } },
  { ...result, structured_output: { answer: 1 }, modelUsage: { m: { inputTokens: 1, outputTokens: 2 } } },
  { ...result, is_error: true, api_error_status: 429, errors: ["Failed"] },
];

const codexEvents = [
  { type: "thread.started" },
  { type: "item.started", item: { command: "bash -lc ls", changes: [{ path: "a" }] } },
  { type: "item.completed", item: { type: "agent_message", text: "Done" } },
  { type: "error", message: "Reconnecting... 1/5" },
  { type: "turn.completed", usage },
  { type: "turn.failed", error: { message: "You've hit your usage limit. Try again at 1:01 PM." } },
  { type: "turn.failed", error: { message: '{"error":{"type":"invalid_request_error","message":{"toString":0}}}' } },
  { payload: { type: "token_count", info: { total_token_usage: usage, last_token_usage: usage } } },
  { payload: { type: "function_call", error: { codex_error_info: { http_connection_failed: {} } } } },
];

const words = ["cost:", "cost: $", "1,", "try again at ", "Jan 4th", "1:01 PM", "unexpected status 4", " -lc "];

/** A short stream of damaged events, or a long one of two that repeat. */
function eventsFrom(random, samples, size) {
  const one = (room) => parseJson(damaged(random, random.pick(samples), { words, size: room, changes: 0.6 }));
  if (random.chance(0.96)) return Array.from({ length: random.int(0, 12) }, () => one(size));
  const pair = [one(1000), one(1000)];
  return Array.from({ length: size / 8 }, (_, at) => pair[at % 2]);
}

function requireSaneVerdict({ kind, retryAfterMs = 0 }) {
  assert(["transient", "quota", "fatal"].includes(kind));
  assert(retryAfterMs >= 0 && !Number.isNaN(new Date(Date.now() + retryAfterMs).getTime()), "a wait that has a date");
}

function follow(reader, events, now) {
  for (const event of events) {
    for (const line of reader.read(event)) assert.equal(typeof line, "string");
    for (const amount of Object.values(reader.usage() ?? {})) assert(amount >= 0 && amount < Infinity, "sane usage");
    reader.isHopeless?.();
    reader.isOverBudget();
  }
  const ending = reader.ending({ exitCode: 0, stderr: "" }, now);
  if (!ending.verdict) return assert(typeof (ending.text ?? "") === "string" && !(ending.text?.length > 2 ** 25));
  requireSaneVerdict(ending.verdict);
  assert.equal(typeof ending.detail, "string");
}

export const streamTargets = {
  "Claude Code's events"(random, size) {
    const channel = { askCost() {}, interrupt() {}, close() {} };
    const reader = new ClaudeEvents({ channel, tools: [], budget: { tokens: 1e6 }, priced: true });
    follow(reader, eventsFrom(random, claudeEvents, size), Date.now());
  },

  "Codex's events"(random, size) {
    const events = eventsFrom(random, codexEvents, size);
    const log = events.toReversed();
    const price = { input: 1, output: 2, long: { above: 3, input: 2, output: 4 } };
    follow(new CodexEvents({ newLogEntries: () => log.splice(-1), budget: { usd: 1 }, price }), events, new Date());
  },

  "skills named in a prompt"(random, size) {
    const prompt = text(random, ["$a", "[$a]", "[$a](", "(", ")", "skill://", "../"], size);
    const worktree = { root: "/w", dir: "/w" };
    const { skills } = callConfig({ prompt, worktree, secretNames: [] });
    assert(!/\\u(0000|d[89a-f])/.test(JSON.stringify(skills).replaceAll("\\\\", "")), "TOML can hold it");
  },

  "providers' errors"(random, size) {
    const error = {
      type: "invalid_request_error",
      code: "x",
      message: "m",
      resets_at: 5,
      details: { error_code: "x" },
    };
    const body = random.pick([{ error }, error, [{ error }], { response: { error } }]);
    const responseBody = damaged(random, body, { words: ["maximum context length", "Request too large"], size });
    const responseHeaders = { [random.pick(["retry-after", "retry-after-ms"])]: soup(random, ["9", "1e99"], 3) };
    const statusCode = random.pick([400, 429, 500, undefined]);
    const thrown = random.chance(0.5) ? { statusCode, responseBody, responseHeaders } : JSON.parse(responseBody);
    const { verdict, detail } = classifyModelError(thrown, Date.now());
    requireSaneVerdict(verdict);
    assert(typeof detail === "string" && !detail.includes("[object"));
  },

  "a process's output"(random, size) {
    const whole = text(random, ["\n", "\r\n", "line"], size).toWellFormed();
    const [characters, limit, step] = [[...whole], random.pick([0, 1, 7, 1000, size]), random.pick([1, 3, 5000])];
    const lines = [];
    const [tail, splitter] = [new Tail(limit), new LineSplitter((line) => lines.push(line))];
    for (let at = 0; at < characters.length; at += step) {
      for (const sink of [tail, splitter]) sink.push(characters.slice(at, at + step).join(""));
    }
    splitter.end();
    const expected = whole === "" ? [] : whole.replace(/\n$/, "").split("\n");
    assert(lines.join("\n") === expected.map((line) => line.replace(/\r$/, "")).join("\n"), "the same lines");
    const [kept, all] = [Buffer.byteLength(tail.text()), Buffer.byteLength(whole)];
    assert(whole.endsWith(tail.text()) && kept <= limit && kept > Math.min(limit, all) - 4, "the end is kept");
    assert.equal(tail.truncated, all > limit);
  },
};
