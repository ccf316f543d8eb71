import { Parallel, Sequence, Task } from "@espalier/trellis-runtime";
import { journalPath } from "@espalier/trellis-runtime/internal";
import { openSqliteJournal } from "@espalier/trellis-runtime/sqlite";
import { describe, expect, it, vi } from "vitest";
import { scratch } from "../../../test-support/project.js";
import { run } from "./harness.js";

const numbers = Array.from({ length: 200 }, (_, index) => index);

describe("a parallel with more branches than are started at once", () => {
  it("runs them in order, fills every slot and no more, and goes on past a failure", async () => {
    const begun = [];
    let [running, most] = [0, 0];
    const work = async (number) => {
      begun.push(number);
      most = Math.max(most, ++running);
      await new Promise(setImmediate);
      running--;
      if (number === 3) throw new Error("Broken");
    };
    const tasks = numbers.map((number) => <Task key={number} id={`t${number}`} retries={0} run={() => work(number)} />);
    const { status, error } = await run(<Parallel>{tasks}</Parallel>, { maxConcurrency: 7 });
    expect({ status, task: error.task, most, begun }).toEqual({
      status: "failed",
      task: "t3",
      most: 7,
      begun: numbers,
    });
  });

  it.each([
    [{ id: "t0" }, 'both have the id "t0"'],
    [{ id: "last", retries: -1 }, "retries"],
  ])("refuses a last task with %j before any of them runs", async (props, message) => {
    const work = vi.fn();
    const tasks = ({ output }) => [
      output("list").map((number) => <Task key={number} id={`t${number}`} run={work} />),
      <Task key="last" run={work} {...props} />,
    ];
    const { error } = await run(
      <Sequence>
        <Task id="list" run={() => numbers} />
        <Parallel>{tasks}</Parallel>
      </Sequence>,
    );
    expect(error.message).toContain(message);
    expect(work).not.toHaveBeenCalled();
  });

  it("begins no work until its start, and the result that freed its slot, are on disk", async () => {
    const stateDir = scratch();
    const reader = await openSqliteJournal({ path: journalPath(stateDir) });
    const latest = async () => (await reader.read("wide")).slice(-2).map(({ type, id }) => `${type} ${id}`);
    const tasks = numbers.slice(0, 70).map((number) => <Task key={number} id={`t${number}`} run={latest} />);
    const { output } = await run(<Parallel>{tasks}</Parallel>, { stateDir, runId: "wide", maxConcurrency: 1 });
    await reader.close();
    expect(output.slice(1)).toEqual(numbers.slice(1, 70).map((n) => [`task.finished t${n - 1}`, `task.started t${n}`]));
  });
});

describe("a chain of function tasks", () => {
  it("has each result on disk before any code of the workflow sees it", async () => {
    const stateDir = scratch();
    const reader = await openSqliteJournal({ path: journalPath(stateDir) });
    const reads = [];
    // The SQLite journal reads at the moment of the call. The check before the run finds no run yet.
    const look = () => void reads.push(reader.read("chain").catch(() => []));
    const { status } = await run(
      <Sequence>
        <Task id="a" run={() => 1} />
        <Task id="b" run={look} />
        {look}
        <Task id="c" run={() => 3} />
        <Task id="d" skipIf={look} run={() => 4} />
      </Sequence>,
      { stateDir, runId: "chain" },
    );
    const latest = (await Promise.all(reads)).flatMap((events) => events.slice(-1));
    await reader.close();
    expect(status).toBe("succeeded");
    expect(latest.map(({ type, id }) => `${type} ${id}`)).toEqual([
      "task.started b",
      "task.finished b",
      "task.finished c",
    ]);
  });
});
