import { expect, it } from "vitest";
import { describeWith } from "../../../test-support/services.js";
import {
  card,
  expectAccessible,
  hasStatus,
  launch,
  press,
  region,
  runIdOf,
  serve,
  shows,
  useBrowser,
} from "./harness.js";

describeWith("chromium")("steering from the page", () => {
  const open = useBrowser();

  it("holds each plan for approval by keyboard, and never shows a rejected one as run", async () => {
    const ui = await serve();
    const page = await open(ui.url);
    async function tabTo(locator) {
      await locator.waitFor();
      for (let presses = 0; presses < 80 && !(await locator.evaluate((own) => own.matches(":focus"))); presses++)
        await page.keyboard.press("Tab");
    }
    async function keys(locator, { type = "", key }) {
      await tabTo(locator);
      await page.keyboard.type(type);
      if (key) await page.keyboard.press(key);
    }
    await keys(page.getByLabel("Prompt"), { type: "Fix the bug" });
    await keys(page.getByLabel("Wait for my approval"), { key: "Space" });
    await keys(page.getByRole("button", { name: "Launch" }), { key: "Enter" });
    await hasStatus(page, "paused");
    await shows(card(page, "fix"), "not started");
    await expectAccessible(page);

    await keys(page.getByLabel("Reason"), { type: "Too broad" });
    await keys(page.getByRole("button", { name: "Reject" }), { key: "Enter" });
    await shows(card(page, "generation 0"), "turned down, not run");
    await shows(card(page, "generation 1"), "awaits approval");
    expect(await card(page, "fix").count()).toBe(1);

    await keys(page.getByRole("button", { name: "Approve", exact: true }), { key: "Enter" });
    await hasStatus(page, "succeeded");
    await keys(card(page, "turned down"), { key: "Enter" });
    await shows(region(page, "Selected step"), /Your reason: Too broad.*None of it ran/s);
  });

  it("cancels, resumes and forks a run, and goes on when a blocked one is answered", async () => {
    const ui = await serve({ plan: { hold: ["fix"], blockedUntil: "euros" } });
    const page = await open(ui.url);
    await launch(page);
    await shows(region(page, "Final outcome"), "Blocked");
    await hasStatus(page, "blocked");
    await page.getByLabel("Your answer").fill("In euros");
    await press(page, "Answer");
    await shows(card(page, "fix"), "working on fix");
    expect(await region(page, "Final outcome").count()).toBe(0);

    await press(page, "Cancel…");
    await expectAccessible(page);
    await press(page, "Cancel the run");
    await hasStatus(page, "cancelled");
    await shows(card(page, "review"), "not run");
    ui.release("fix");
    await press(page, "Resume…");
    await page.getByLabel("Tokens").fill("900000");
    await press(page, "Resume the run");
    await hasStatus(page, "succeeded");
    await shows(region(page, "limits and spend"), "of 900.0k");

    const original = runIdOf(page);
    await card(page, "terra · review").dispatchEvent("click");
    await press(page, "Fork here…");
    await page.getByLabel("A note").fill("--config=other.mjs");
    await press(page, "Start the fork");
    await shows(page.locator(".heading"), `Forked from ${original}`);
    await hasStatus(page, "succeeded");
    expect((await ui.json("inspect", runIdOf(page))).run.note).toBe("--config=other.mjs");
  });
});
