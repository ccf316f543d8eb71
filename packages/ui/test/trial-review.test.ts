import { expect, it, onTestFinished, vi } from "vitest";
import { projectFiles } from "../../../test/stored/experiment-project.mjs";
import { describeSamples } from "../../../test/stored/open-sample.js";
import { describeWith } from "../../../test-support/services.js";
import { startUi } from "../src/index.js";
import { hasStatus, region, shows, useBrowser } from "./harness.js";

describeWith("chromium")("the review of a stored trial", () => {
  const open = useBrowser();

  describeSamples("experiments", projectFiles, (_folder, openSample) => {
    it("shows its change, and offers to apply only one that its experiment counts as a success", async () => {
      const { journal, stateDir } = await openSample();
      const actions = { apply: vi.fn(), discard: vi.fn(), recheck: vi.fn(), revise: vi.fn(), openPullRequest: vi.fn() };
      const server = await startUi({
        workflow: { name: "solve" },
        project: {},
        journal,
        stateDir,
        actions,
        memory: {},
      });
      onTestFinished(() => server.close());
      const page = await open(server.url);
      for (const [trial, status, offered] of [
        ["finished.baseline.r1.c1", "failed hidden tests", []],
        ["paused.baseline.r1.c2", "not scored", []],
        ["finished.recall.r1.c1", "succeeded", ["Apply…"]],
      ]) {
        await page.goto(`${server.url}#run=${trial}`);
        await hasStatus(page, status);
        await shows(region(page, "The change"), "1 file changed");
        expect(await page.locator(".review-bar > button").allInnerTexts()).toEqual(offered);
      }
    });
  });
});
