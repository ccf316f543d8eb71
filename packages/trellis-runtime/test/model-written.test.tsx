import { readFileSync } from "node:fs";
import { agentNodes } from "@espalier/trellis-ir";
import { expect, it } from "vitest";
import { trellis } from "./harness.js";

const fixture = (name) => readFileSync(new URL(`model-written/${name}`, import.meta.url), "utf8");
const requests = JSON.parse(fixture("requests.json"));

async function replay(name) {
  const run = await trellis({ root: fixture(`${name}.txt`) }, requests[name]);
  const reading = run.tasks.find((task) => task.descriptor.meta.trellis.phase === "validation").output;
  expect(reading.diagnostics).toBeUndefined();
  return { run, nodes: agentNodes(reading.reply.outcome.root) };
}

it.each(Object.keys(requests))("the model-written program for %s is accepted, and all its nodes run", async (name) => {
  const { run, nodes } = await replay(name);
  expect(nodes.map(({ id }) => run.outcomeOf(id).status)).toEqual(nodes.map(() => "complete"));
});

it("a trivial request got one worker", async () => {
  expect((await replay("typo")).nodes).toMatchObject([{ role: "luna", work: "execute" }]);
});
