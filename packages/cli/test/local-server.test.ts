import { expect, it, onTestFinished } from "vitest";
import { inOrder, startModelServer } from "../../../test-support/model-server/index.js";
import { fix } from "../../../test-support/project.js";
import { blocked, complete, delegate, node } from "../../../test-support/replies.mjs";
import { setUp } from "./harness.js";

/** What llama.cpp cannot turn into a grammar: it gives up at 2,000 repetitions, and on most of a regular expression. */
function beyondGrammar(value, path = "") {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, child]) => {
    const isRepeated = /^(min|max)(Length|Items)$/.test(key) && child >= 2000;
    const isForeign = typeof child === "string" && (key === "pattern" || (key === "$ref" && !child.startsWith("#/")));
    return isRepeated || isForeign ? `${path}.${key}` : beyondGrammar(child, `${path}.${key}`);
  });
}

const done = (work, criterion = "goal") => ({ reply: complete({ node: work, work, acceptance: [criterion] }) });
/** The review reads a file that is too large for its prompt with a tool. */
const large = { write: { path: "data.txt", text: "a line of data\n".repeat(20_000) } };

function throughEveryRung(turn) {
  const { prompt } = turn;
  if (prompt.includes("You are the last review")) return done("review");
  if (prompt.includes("You are an author"))
    return prompt.includes("fix: complete") ? done("synthesize") : { reply: delegate(node("fix", "luna", "execute")) };
  if (!prompt.includes("Do fix")) return { reply: blocked() };
  return inOrder({ write: { path: "sum.js", text: fix["sum.js"] } }, large, done("execute", "done"))(turn);
}

it("offers a local model no tool or reply whose schema breaks llama.cpp's grammar", async () => {
  const server = await startModelServer(throughEveryRung);
  onTestFinished(server.close);
  const config = 'export default { sandbox: false, memory: { bank: "b", tools: true, retain: "on-complete" } };';
  const repo = setUp({ files: { "espalier.config.mjs": config }, env: { OPENAI_BASE_URL: `${server.url}/v1` } });
  expect((await repo.json("run", "Make it add", "--agent", "openai:local")).status).toBe("succeeded");
  const tools = server.requests.flatMap(({ body }) => body.tools.map((tool) => tool.function));
  expect(tools.map(({ name }) => name)).toEqual(expect.arrayContaining(["reply", "ask", "remember", "recall", "diff"]));
  expect(tools.flatMap(({ name, parameters }) => beyondGrammar(parameters, name))).toEqual([]);
});
