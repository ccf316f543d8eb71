// Times a Trellis of one 5-second edit against one of four, at a cap of 4. The agents are scripted; git is real.

import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { defineWorkflow, runWorkflow, Trellis } from "@espalier/trellis-runtime";
import { scriptedAgent } from "@espalier/trellis-runtime/testing";
import { complete, delegate, node, parallel } from "../../../test-support/replies.mjs";

async function time(edits) {
  const base = mkdtempSync(join(tmpdir(), "espalier-bench-"));
  const cwd = join(base, "repository");
  cpSync(new URL("../../../examples/demo/repository", import.meta.url), cwd, { recursive: true });
  execFileSync("git", ["init", "-q"], { cwd });
  const program = parallel(...Array.from({ length: edits }, (_, n) => node(`edit-${n}`, "luna", "execute")));
  const agent = scriptedAgent(async ({ task: { meta }, workspace }) => {
    if (meta.trellis.phase === "initial") return delegate(program);
    if (meta.trellis.phase === "worker") {
      const dir = await workspace();
      await sleep(5000);
      writeFileSync(join(dir, meta.trellis.node), "Edited\n");
    }
    return complete(meta.trellis);
  });
  const agents = { sol: agent, fable: agent, terra: agent, luna: agent };
  const workflow = defineWorkflow({ name: "edits" }, () => Trellis({ prompt: "Edit", agents }));
  const start = performance.now();
  const { output } = await runWorkflow(workflow, { cwd, stateDir: join(base, "state"), maxConcurrency: 4 });
  const seconds = (performance.now() - start) / 1000;
  rmSync(base, { recursive: true });
  if (output.files.length !== edits) throw new Error("Not every edit was merged.");
  return seconds;
}

const samples = { 1: [], 4: [] };
for (const edits of [1, 4, 1, 4, 1, 4]) samples[edits].push(await time(edits));
const [one, four] = Object.values(samples).map((seconds) => seconds.sort((a, b) => a - b)[1]);
console.log(
  `one edit ${one.toFixed(2)} s, four edits ${four.toFixed(2)} s, ratio ${(four / one).toFixed(2)} (medians of 3)`,
);
