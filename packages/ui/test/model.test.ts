import { Projection, treeOf } from "@espalier/trellis-runtime/projection";
import { expect, it } from "vitest";
import { workClock } from "../page/model/events.js";
import { flowOf } from "../page/model/flow.js";
import { layOut } from "../page/model/layout.js";
import { trellisFacts } from "../page/model/pinned.js";

const treeFrom = (...events) => treeOf(new Projection([{ type: "run.started", at: 0 }, ...events]).report());
const started = (id, at, meta = {}) => ({ type: "task.started", id, iteration: 0, attempt: 1, kind: "run", meta, at });
const finished = (id, at) => ({ type: "task.finished", id, iteration: 0, status: "succeeded", at });

it("leaves out a limit that the run does not hold, rather than showing a default", () => {
  const trellis = { phase: "initial", key: "trellis", limits: { maxAuthorDepth: 2 } };
  const facts = trellisFacts(treeFrom(started("first", 1, { trellis })));
  expect(facts.filter(({ value }) => value !== undefined)).toMatchObject([{ label: "Depth", value: 2 }]);
});

it("puts plain tasks side by side only where they overlapped", () => {
  const tree = treeFrom(
    started("a", 1),
    finished("a", 2),
    started("b", 2),
    started("c", 3),
    finished("b", 4),
    finished("c", 5),
    started("d", 5),
  );
  expect(flowOf(tree).children).toMatchObject([
    { name: "a" },
    { shape: "parallel", children: [{ name: "b" }, { name: "c" }] },
    { name: "d" },
  ]);
});

it("shows the worker of a Solve, and then its proof", () => {
  const worker = {
    strategy: "solve",
    key: "solve/g0/terra",
    parent: "solve",
    node: "terra",
    role: "terra",
    work: "execute",
  };
  const tree = treeFrom(
    started("work", 1, { trellis: { ...worker, phase: "worker" } }),
    finished("work", 2),
    started("check", 2, { trellis: { ...worker, phase: "check" } }),
  );
  expect(flowOf(tree).children[0].children).toMatchObject([
    { name: "terra", tasks: [{ id: "work" }] },
    { name: "Checks" },
  ]);
});

it("lays steps out without overlap, and links only what follows in order", () => {
  const step = (id) => ({ shape: "step", id });
  const group = (shape, id, ...children) => ({ shape, id, children });
  const branches = [group("sequence", "inner", step("b"), step("c")), ...[..."defg"].map(step)];
  const { boxes, links } = layOut(
    group("sequence", "top", step("a"), group("parallel", "fan", ...branches), step("z")),
  );
  const cards = boxes.filter(({ block }) => block.shape === "step");
  const overlap = (one, other) => Math.abs(one.x - other.x) < one.width && Math.abs(one.y - other.y) < one.height;
  expect(cards.map((one) => cards.filter((other) => overlap(one, other)).length)).toEqual(Array(8).fill(1));
  expect(links.map(({ from, to }) => `${from}>${to}`).sort()).toEqual(["a>fan", "b>c", "fan>z"]);
});

it("gives a pause no room on the timeline", () => {
  const clock = workClock([
    { type: "run.started", at: 100 },
    { type: "run.ended", at: 110 },
    { type: "approval.decided", at: 500, idle: true },
    { type: "run.resumed", at: 900 },
    { type: "task.finished", at: 2000, suspendedMs: 1000 },
  ]);
  expect([105, 500, 905, 2000].map(clock)).toEqual([5, 10, 15, 110]);
});
