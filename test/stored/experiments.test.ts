// Experiments that an earlier release stored must give the figures that it gave, and go on. `make-experiments.mjs` writes them.

import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { csvTables, listExperiments, readExperiment, reportToCsv, reportToHtml } from "@espalier/evals";
import { isTrialBank } from "@espalier/evals/internal";
import { expect, it } from "vitest";
import { cleanPath } from "../../test-support/clean-path.js";
import { projectFiles } from "./experiment-project.mjs";
import { describeSamples, expectNoPaths, pathTo, restoreFolder } from "./open-sample.js";

describeSamples("experiments", projectFiles, (folder, openSample) => {
  it("reads as it did, gains the newer figures, and goes on without repeating a trial", async () => {
    expectNoPaths(folder);
    const sample = await openSample();
    const { journal, store, contents, base, cwd, home, stateDir, url } = sample;
    expect((await listExperiments(journal)).map(({ id }) => id)).toEqual(["paused", "finished"]);
    for (const stored of contents.reports) {
      const report = await readExperiment(journal, stored.id, {
        by: ["role"],
        compare: [stored.arms[1].name, "baseline"],
      });
      expect(report).toMatchObject(stored);
      for (const text of [reportToHtml(report), ...csvTables.map((table) => reportToCsv(report, table))])
        expect(text).not.toMatch(/NaN|undefined/);
    }
    expect(await readExperiment(journal, "finished")).toMatchObject({
      arms: [{ falseSuccessRate: 1 }, { falseSuccessRate: 0, usdPerSuccess: 0.075 }],
      cheapest: { arm: "recall" },
    });
    expect(await store.banks()).toEqual(Object.keys(contents.banks).filter(isTrialBank));
    for (const [bank, texts] of Object.entries(contents.banks))
      expect((await store.list({ bank })).map(({ text }) => text)).toEqual(texts);

    await restoreFolder(sample);
    const log = join(base, "calls");
    const env = { PATH: cleanPath(), HOME: home, ESPALIER_HOME: stateDir, ESPALIER_DATABASE_URL: url, CALLS: log };
    const command = [pathTo("../../bin/espalier.js"), "experiment", "run", "paused.mjs", "--max-usd", "9", "--json"];
    const { status, stdout, stderr } = spawnSync(process.execPath, command, { cwd, env, encoding: "utf8" });
    expect(status, stderr).toBe(0);
    const [resumed, { trials: earlier }] = [JSON.parse(stdout), contents.reports[1]];
    expect(resumed).toMatchObject({ id: "paused", arms: [{ successes: 2 }, { successes: 2 }] });
    expect(resumed.trials[0]).toMatchObject(earlier[0]);
    expect(resumed.trials.at(-1).recalledTokens).toBeGreaterThan(0);
    const called = readFileSync(log, "utf8").split("\n");
    expect(earlier.filter(({ runId }) => called.includes(runId))).toEqual([]);
  });
});
