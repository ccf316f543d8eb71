import { journalPath } from "@espalier/trellis-runtime/internal";
import { expect, it } from "vitest";
import { project } from "../../../test-support/project.js";
import { delegate } from "../../../test-support/replies.mjs";
import { describeWith } from "../../../test-support/services.js";
import { fixWithTest, shop } from "../../../test-support/shop.mjs";
import { editing, trellis } from "./harness.js";
import { change, checks, work } from "./proof-harness.js";

describeWith("sandbox")("a run's checks", () => {
  it("find nothing of an earlier run or of another project, and still report each test", async () => {
    const otherProject = await change({ ...fixWithTest, notes: "HIDDEN" });
    const repo = project(shop);
    await change({ ...fixWithTest, notes: "HIDDEN" }, { repo });
    const journals = [otherProject.repo, repo].map(({ stateDir }) => journalPath(stateDir));
    const look = `{ git cat-file --batch-all-objects --batch; cat ${journals.join(" ")}; } | grep -aoE 'HID+EN|SQLite|exports.total' | sort -u`;

    const script = { root: delegate(work), fix: editing(fixWithTest) };
    const ran = await trellis(script, { repo, checks: [...checks, look], options: { sandbox: { network: false } } });
    expect([ran.status, ran.output.proof.level]).toEqual(["succeeded", "demonstrated"]);
    const outputs = ran.tasks.flatMap(({ output }) => output?.checks ?? []).filter(({ command }) => command === look);
    expect(outputs[0].output.split("\n").filter((line) => line && !line.startsWith("cat: "))).toEqual([
      "exports.total",
    ]);
  });
});
