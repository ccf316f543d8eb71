import { expect, it, onTestFinished } from "vitest";
import { configWith, createTeam, until } from "../../../test-support/cluster/team.js";
import { startPostgres } from "../../../test-support/postgres/server.js";
import { describeWith } from "../../../test-support/services.js";
import { card, hasStatus, launch, openTab, press, region, runIdOf, shows, solve, useBrowser } from "./harness.js";

describeWith("postgres")("with workers", () => {
  describeWith("chromium")("the page", () => {
    const open = useBrowser();

    it("launches, follows through a database restart, cancels and resumes a run of another machine", {
      timeout: 240_000,
    }, async () => {
      const server = await startPostgres();
      const files = { "espalier.config.mjs": configWith('sandbox: false, checks: ["sh sum.test.sh"]') };
      const team = createTeam({ url: await server.createDatabase(), files });
      onTestFinished(() => team.close().then(server.stop), 60_000);
      const ui = team.user.start(["ui", "--workflow", "trellis", "--detach", "--pull", "--port", "0"]);
      const page = await open(await until(() => /^http.*(?=\n)/.exec(ui.seen.stdout)?.[0]));
      await launch(page);
      await hasStatus(page, /queued/);
      await server.halt();
      await server.start();

      const release = team.hold("review");
      await team.worker("a");
      await hasStatus(page, /running on .+:\d+/);
      await shows(card(page, "review"), /running/);
      await press(page, "Cancel…");
      await press(page, "Cancel the run");
      await hasStatus(page, /cancelled/);
      release();
      await press(page, "Resume…");
      await press(page, "Resume the run");
      await hasStatus(page, /succeeded/);
      await openTab(page, "Review");
      // A file's lines are drawn when it comes near the view.
      await page.getByRole("main").getByText("sum.js", { exact: true }).last().scrollIntoViewIfNeeded();
      await shows(page.getByRole("main"), /a \+ b/);
      expect(team.remote("show", `espalier/${runIdOf(page)}:fix.txt`)).toBe(runIdOf(page));

      // The clone only follows the remote.
      expect(await page.getByRole("button", { name: "Apply" }).count()).toBe(0);
      await openTab(page, "Inbox");
      await shows(region(page, "Ready to review 1"), /Fix the bug.*demonstrated/s);
      await page.getByText("Run or queue a request").click();
      await solve(page, "Later", "Add to the queue");
      await shows(region(page, "Queued 1"), "Later");
    });
  });
});
