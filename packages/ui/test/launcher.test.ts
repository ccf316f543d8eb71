import { expect, it } from "vitest";
import { describeWith } from "../../../test-support/services.js";
import { openTab, press, region, serve, shows, useBrowser } from "./harness.js";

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

  it("gives another workflow the general parts, and says why a launch was refused", async () => {
    const ui = await serve({ workflow: "greet.tsx", files: { "greet.tsx": fixedWorkflow } });
    const page = await open(`${ui.url}#run=nope`);
    await shows(page.getByRole("main"), "no run named nope");
    await openTab(page, "New run");
    await page.getByLabel("who").fill("ab");
    ui.write("greet.tsx", "export default 1;");
    await press(page, "Launch");
    await shows(page.getByRole("main").getByRole("alert"), /refused.*has no workflow as its default export/);

    ui.write("greet.tsx", fixedWorkflow);
    await press(page, "Launch");
    await shows(page.getByRole("main"), "Send it?");
    await press(page, "Approve");
    await shows(region(page, "Output"), '"said": "abab"');
    const views = page.getByRole("navigation", { name: "Views of the run" }).getByRole("link");
    expect(await views.allInnerTexts()).toEqual(["Graph", "Timeline", "Changes", "Steering", "Events"]);
  });
});
