import { readRun } from "@espalier/trellis-runtime";

/** What the two databases hold, as a user of the library sees it. */
export async function contentsOf(journal, store) {
  const runs = {};
  for (const { runId } of await journal.list()) {
    const { run, tasks } = await readRun(journal, runId);
    // This count is derived, and newer than the samples.
    const { incompleteCalls: _, ...spend } = run.spend;
    const { status, output, questions, approvals, warnings, head, forkedFrom } = run;
    runs[runId] = {
      ...{ status, output, spend, head, forkedFrom, warnings },
      questions: questions.map(({ text, answer }) => [text, answer]),
      approvals: approvals.map(({ message, decision }) => [message, decision]),
      tasks: tasks.map((task) => `${task.id} ${task.iteration}: ${task.status} in ${task.attempts.length}`),
    };
  }
  const bank = "shop";
  const contents = {
    runs,
    undelivered: (await journal.undelivered()).map(({ record }) => record.id),
    memories: (await store.list({ bank })).map(({ id, text, tags, timestamp }) =>
      [id, timestamp, ...tags, text].join(" "),
    ),
    history: await store.history({ bank, id: "sums" }),
    primers: await store.listPrimers({ bank }),
  };
  return JSON.parse(JSON.stringify(contents));
}
