import { expect, it } from "vitest";
import { describeWith } from "../../../test-support/services.js";
import { shop } from "../../../test-support/shop.mjs";
import {
  expectAccessible,
  hasFocus,
  openTab,
  patience,
  press,
  region,
  runIdOf,
  serve,
  shows,
  solve,
  useBrowser,
} from "./harness.js";

const solving = (more = "") =>
  `import { agents } from "${new URL("solver.mjs", import.meta.url)}";\nexport default { agents, sandbox: false, ${more} };`;

const fixedWorkflow = `import { Approval, defineWorkflow, Sequence, Task } from "@espalier/trellis-runtime";
import { z } from "zod";
export default defineWorkflow({ name: "greet", input: z.object({ who: z.string(), times: z.int().default(2) }) }, ({ input }) => (
  <Sequence>
    <Task id="draft" run={() => "hello"} />
    <Approval id="send">Send it?</Approval>
    <Task id="greet" run={() => ({ said: input.who.repeat(input.times) })} />
  </Sequence>
));`;

describeWith("chromium")("the launcher", () => {
  const open = useBrowser();

  it("queues and solves a request from one box, keeps what is typed, and shows the present config", async () => {
    const files = { ...shop, "sum.test.js": null, "espalier.config.mjs": solving() };
    const ui = await serve({ workflow: null, files });
    const page = await open(ui.url);
    const [side, box] = [region(page, "Start a run"), page.getByLabel("Request")];
    await shows(side, /espalier queue run.*npm test\s+Found in the project's files/s);
    await press(page, "Run now");
    await shows(side.getByRole("alert"), /^The request /);

    const request = '--check=false Count every "item"\n\n$(touch x) `y`';
    await box.fill(request);
    await page.getByText("Budget").click();
    await page.getByLabel("US dollars").fill("3");
    ui.write("espalier.config.mjs", "export default { chekcs: [] };");
    await page.reload();
    await shows(side.getByRole("alert"), "chekcs");
    ui.write("espalier.config.mjs", solving('checks: ["node --test"]'));
    await openTab(page, "Experiments");
    await page.goBack();
    await shows(side, /set for this request.*Checks\s+node --test\s+Agents/s);
    expect(await box.inputValue()).toBe(request);

    await press(page, "Add to the queue");
    await shows(side, "Queued as");
    await shows(region(page, "Queued 1"), /espalier queue run.*--check=false Count every "item" …/s);
    expect(await box.inputValue()).toBe("");
    const { run } = await ui.json("inspect");
    expect(run).toMatchObject({
      workflow: "solve",
      input: { prompt: request },
      budget: { usd: 3 },
      queue: { open: true },
    });
    await expectAccessible(page);

    await solve(page, "Count every item");
    await expect.poll(() => runIdOf(page), patience).toBeTruthy();
    const runId = runIdOf(page);
    await hasFocus(page);
    await page.goBack();
    await shows(region(page, "Ready to review 1"), /Count every item.*demonstrated\s+2 files \+5 −1\s+\$0\.42/s);
    expect(await box.inputValue()).toBe("");
    await ui.espalier("apply", runId);
    await press(page, "Done 1");
    await shows(region(page, "Done 1"), /Count every item\s+applied.*demonstrated/s);
  });

  it("gives another workflow the general parts, and says why a launch was refused", async () => {
    const ui = await serve({ workflow: "greet.tsx", files: { "greet.tsx": fixedWorkflow } });
    const page = await open(`${ui.url}#run=nope`);
    await shows(page.getByRole("main"), "no run named nope");
    await openTab(page, "Inbox");
    await page.getByLabel("who").fill("ab");
    ui.write("greet.tsx", "export default 1;");
    await press(page, "Launch");
    await shows(page.locator("form").getByRole("alert"), /refused.*has no workflow as its default export/);

    ui.write("greet.tsx", fixedWorkflow.replace("default(2)", "default(3)"));
    await page.reload();
    await expect.poll(() => page.getByLabel("times").inputValue(), patience).toBe("3");
    await page.getByLabel("times").fill("2");
    await press(page, "Launch");
    await shows(page.getByRole("main"), "Send it?");
    await press(page, "Approve");
    await shows(region(page, "Output"), '"said": "abab"');
    const views = page.getByRole("navigation", { name: "Views of the run" }).getByRole("link");
    expect(await views.allInnerTexts()).toEqual(["Review", "Graph", "Timeline", "Limits", "Steering", "Events"]);
  });
});
