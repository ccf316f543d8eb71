// Opens the review of a 5,000-line diff in Chromium, as one file and as 500, and scrolls it. Build the packages first.

import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { defineWorkflow, runWorkflow, Task } from "@espalier/trellis-runtime";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { startUi } from "@espalier/ui";
import { machine, timeOpening, timeScrolling, withPage } from "./browser.mjs";

const changedLines = 5000;
/** How many files share those lines. */
const shapes = { "one-file": 1, "many-files": 500 };

/** Five of its eight lines differ between the two versions, and every fourth function has one that wraps. */
const source = (n, version) => `/** Sums the prices of cart ${n}, in version ${version}. */
export async function total${n}(items: readonly Item[], rate = ${version}.${n}): Promise<number> {
  const prices = await Promise.all(items.map((item) => priceOf(item, "list-${version}")));
  if (prices.length === 0) throw new Error(\`Cart ${n} is empty at \${rate}, in version ${version}.${" Add an item.".repeat(n % 4 ? 0 : 9)}\`);
  return prices.reduce((sum, price) => sum + price * rate, ${version});
}

`;

function write(dir, shape, version) {
  const each = changedLines / 10 / shapes[shape];
  for (let file = 0; file < shapes[shape]; file++) {
    const path = join(dir, shape, `part-${file % 20}`, `cart-${file}.ts`);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, Array.from({ length: each }, (_, n) => source(file * each + n, version)).join(""));
  }
}

async function record(shape, place) {
  const agent = {
    id: "scripted",
    async generate({ workspace }) {
      write(await workspace(), shape, 2);
      return { text: "Done" };
    },
  };
  const workflow = defineWorkflow({ name: "edit" }, () => Task({ id: "edit", agent, edits: true, children: "Edit" }));
  const { status } = await runWorkflow(workflow, { ...place, runId: shape, sandbox: false });
  if (status !== "succeeded") throw new Error(`The run ${shape} has ${status}.`);
}

const base = mkdtempSync(join(tmpdir(), "espalier-bench-"));
const [cwd, stateDir] = [join(base, "repo"), join(base, "state")];
for (const shape of Object.keys(shapes)) write(cwd, shape, 1);
for (const args of [
  ["init", "-q"],
  ["add", "."],
  ["commit", "-qm", "Start"],
])
  execFileSync("git", ["-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", ...args], { cwd });
mkdirSync(stateDir);
const journal = await openSqliteJournal({ path: join(stateDir, "journal.db") });
for (const shape of Object.keys(shapes)) await record(shape, { cwd, stateDir, journal });
const workflow = { name: "edit" };
const server = await startUi({ workflow, project: { name: "bench" }, journal, stateDir, actions: {}, memory: {} });
console.log(machine());
try {
  await withPage(async (page) => {
    for (const shape of Object.keys(shapes)) {
      for (const view of ["unified", "split"]) {
        const opening = await timeOpening(page, `${server.url}#run=${shape}&view=${view}`, ".diff-code-insert");
        const size = await page.getByRole("region", { name: "The change" }).locator(".size").first().innerText();
        console.log(`${shape} (${size}), ${view}: open ${opening}`);
        await page.locator(".hljs-keyword").first().waitFor();
        console.log(`  in colour by ${Math.round(await page.evaluate("performance.now()"))} ms`);
        console.log(`  scroll: ${await timeScrolling(page, "html")}`);
      }
    }
  });
} finally {
  await server.close();
  await journal.close();
  rmSync(base, { recursive: true, force: true });
}
