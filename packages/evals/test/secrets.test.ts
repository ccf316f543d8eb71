import { createHash } from "node:crypto";
import { AgentError } from "@espalier/tool-context";
import { readRun } from "@espalier/trellis-runtime";
import { expect, it } from "vitest";
import { writeFiles } from "../../../test-support/project.js";
import { bench, cast } from "./harness.js";

it("keeps a secret in a case or an arm out of the journal and the report, and still resumes", async () => {
  const secret = "q7Zk2LmV9xTb4RwN8cYd";
  const digest = createHash("sha256").update(secret).digest("hex");
  const { run, journal, cwd } = await bench({ files: { "a.txt": "a\n", ".gitignore": ".env\n" } });
  writeFiles(cwd, { ".env": `SHOP_API_KEY=${secret}\n` });
  // The check passes only if it gets the real value.
  const check = `node -e 'process.exit(+(crypto.createHash("sha256").update("${secret}").digest("hex") !== "${digest}"))'`;
  let hasQuota = false;
  const { agents } = cast(() => (hasQuota ? undefined : new AgentError({ kind: "quota", message: "Used up" })));
  const experiment = {
    agents,
    arms: { baseline: {}, told: { instructions: `The shop takes ${secret}.` } },
    cases: [{ id: "a", prompt: `Explain why ${secret} is refused`, checks: [check] }],
  };

  expect((await run(experiment, { id: "keys" })).status).toBe("paused");
  hasQuota = true;
  const report = await run(experiment, { id: "keys" });

  expect(report.arms.map(({ successRate }) => successRate)).toEqual([1, 1]);
  const runs = await Promise.all((await journal.list()).map(({ runId }) => readRun(journal, runId)));
  expect(runs).toHaveLength(3);
  expect(JSON.stringify([report, runs])).not.toContain(secret);
});
