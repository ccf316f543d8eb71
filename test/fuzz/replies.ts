import assert from "node:assert/strict";
import {
  agentNodes,
  allocateFuel,
  authorPrompt,
  checkShape,
  extractJson,
  findBreach,
  formatDiagnostic,
  outcomeEntry,
  readReply,
  settle,
} from "@espalier/trellis-ir";
import { z } from "zod";
import { renderPacket } from "../../packages/trellis-ir/src/prompts/packet.js";
import { assignment, rules } from "../../packages/trellis-ir/test/turns.js";
import { blocked, complete, delegate, node, parallel, sequence } from "../../test-support/replies.mjs";
import { damaged, soup, text } from "./inputs.js";

const jsonWords = ["{", "}", "[", "]", '{"', '"outcome"', '{"outcome":', "```", "```json\n", "null", "{},", "I can't "];
const fieldWords = ["a", "b", "src", "../", "./", "/**", "luna", "sol", "execute", "review", "agent", "sequence"];
const fenceWords = ["<", "</", "agent_data", "</agent_data>", "<task_goal>", "\n- a: complete"];

const policy = { allowedCategories: ["protocol_core"], allowedPathPrefixes: ["src"], maxChangedLines: 40 };
const critical = { category: "protocol_core", invariant: "It holds", estimatedLines: 5 };
const program = sequence(
  node("a", "sol", "execute", { paths: ["src/a"], critical }),
  node("b", "terra", "review", { inputs: ["a"] }),
  { ...parallel(node("c", "luna", "execute", { paths: ["src"] }), node("d", "fable", "plan")), maxConcurrency: 2 },
);
const lists = { findings: ["x"], artifacts: ["src/a"], risks: ["x"], lessons: ["x"] };
const answer = complete({ node: "root", acceptance: ["goal"], work: "review" }, lists);
const file = (path) => ({ path, status: "added", added: 1, removed: 0, binary: false, blob: "" });

function requireUsableRejection({ diagnostics, raw }) {
  assert(diagnostics.length > 0 && diagnostics.length <= 100, "1 to 100 diagnostics");
  assert(diagnostics.map(formatDiagnostic).join().length < 500_000, "short diagnostics");
  assert.equal(typeof raw, "string");
}

export const replyTargets = {
  "reply extraction"(random, size) {
    const found = extractJson(
      { text: text(random, jsonWords, size) },
      { keys: ["outcome"], array: random.chance(0.3) },
    );
    if (found.ok) assert.deepEqual(JSON.parse(JSON.stringify(found.value)), found.value);

    const reply = blocked(soup(random, jsonWords));
    const prose = () =>
      soup(random, ["Done. ", "a[0] ", "f() { ", "} ", '{"other":1} ', "`x` "]).replace(/{\s*"(?!o)/g, "");
    const fence = random.pick(["", "\n```\n"]);
    const wrapped = `${prose()}.${fence}${JSON.stringify(reply, null, random.int(0, 2))}${fence}${prose()}`;
    assert.deepEqual(extractJson({ text: wrapped }, { keys: ["outcome"] }), { ok: true, value: reply });
  },

  "the validator"(random, size) {
    const given = rules({ criticalExecutionPolicy: policy, paths: ["src"] });
    const levels = random.pick([0, 0, 0, 0, 5, 56]);
    const nested = Array.from({ length: levels }).reduce((inner) => sequence(inner), program);
    const json = damaged(random, delegate(nested, "notes"), { words: fieldWords, size });
    const turn = { assignment: assignment(), rules: given };
    const reading = readReply(random.chance(0.5) ? { text: json } : { output: JSON.parse(json) }, turn);
    if (!reading.ok) {
      authorPrompt({ ...turn, rejected: reading });
      return requireUsableRejection(reading);
    }
    const { root } = reading.reply.outcome;
    const nodes = agentNodes(root);
    assert(new Set(nodes.map(({ id }) => id)).size === nodes.length && nodes.length <= given.limits.maxNodes);
    for (const path of nodes.flatMap(({ paths = [] }) => paths))
      assert(/^src(\/|$)/.test(path) && !/\/\.\.(\/|$)/.test(path));
    assert([...allocateFuel(root, given).values()].reduce((sum, turns) => sum + turns, 1) <= given.remaining);
    assert.deepEqual(readReply({ output: reading.reply }, turn), reading, "an accepted program reads the same again");
  },

  settlement(random, size) {
    const job = assignment({ work: random.pick(["execute", "review"]), paths: ["src"] });
    const json = damaged(random, random.pick([answer, blocked()]), { words: [...fieldWords, ...fenceWords], size });
    const reading = readReply({ text: json }, { assignment: job });
    if (!reading.ok) return requireUsableRejection(reading);
    const path = soup(random, ["src", "src/", "lib/"], 3) || "src";
    const settled = settle({ assignment: job, answer: reading.reply.outcome, change: { files: [file(path)] } });
    if (settled.change.merged) {
      assert(settled.status === "complete" && job.work === "execute" && /^src(\/|$)/.test(path));
      assert.deepEqual(
        settled.acceptance.map(({ id, status }) => [id, status !== "failed"]),
        [["goal", true]],
      );
    }
    const entry = outcomeEntry({ ...settled, node: "n", generation: 0, role: "luna", work: job.work });
    const packet = renderPacket([entry, entry]);
    assert(Buffer.byteLength(packet) <= 32_000, "the packet fits");
    assert.equal(packet.match(/<\s*\/?\s*(agent_data|task_goal)/g).length, 2, "no text opens or closes a fence");
    assert.equal(packet.split("\n- ").length, 3, "no text passes for an entry");
  },

  "granted paths"(random, size) {
    const paths = (count) => Array.from({ length: count }, (_, at) => `src/${soup(random, fieldWords, 1)}${at}`);
    const many = random.pick([3, 3, 3, 200, 200, size / 20]);
    const given = rules({ paths: paths(200) });
    const output = delegate(node("a", "luna", "execute", { paths: paths(many) }));
    const reading = readReply({ output }, { assignment: assignment(), rules: given });
    if (!reading.ok) requireUsableRejection(reading);
    findBreach({ files: paths(many).map(file) }, { paths: given.paths, protectedPaths: ["src/a"] });
  },

  "a caller's schema"(random, size) {
    const item = z.object({ n: z.number(), note: z.string().optional() });
    const schema = z.object({ items: z.array(z.union([item, z.string()])), map: z.record(z.string(), item) });
    const json = damaged(random, { items: [{ n: 1, note: null }, "a"], map: { a: { n: 1 } } }, { size });
    const found = extractJson({ text: json });
    const shaped = found.ok && checkShape(schema, found.value);
    if (shaped.ok) assert.deepEqual(schema.parse(JSON.parse(JSON.stringify(shaped.json))), shaped.value);
  },
};
