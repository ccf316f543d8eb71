// Fills the journal with runs: one of ten tasks that really runs, and copies of it.

import { defineWorkflow, runWorkflow } from "@espalier/trellis-runtime";
import { journalPath, stateDirFor } from "@espalier/trellis-runtime/internal";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { chain } from "./shapes.mjs";
import { numbersTo } from "./work.mjs";

const journal = await openSqliteJournal({ path: journalPath(stateDirFor(".")) });
const workflow = defineWorkflow({ name: "stored" }, () => chain(10));
const { runId } = await runWorkflow(workflow, { journal });
const [started, ...rest] = (await journal.read(runId)).map(({ runId: _run, seq: _seq, at: _at, ...event }) => event);
for (const number of numbersTo(Number(process.argv[2]) - 1)) {
  await (await journal.create(`copy-${number}`, started, rest)).release();
}
await journal.close();
