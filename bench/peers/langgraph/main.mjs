// LangGraph with its SQLite checkpointer. Its state is as small as the work allows, since every checkpoint holds it.

import { Annotation, END, entrypoint, task as functionalTask, Send, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { concurrency, numbersTo, perform, task, worth } from "./work.mjs";

const checkpointer = SqliteSaver.fromConnString("langgraph.db");
const options = (size) => ({
  configurable: { thread_id: "bench" },
  durability: "sync",
  maxConcurrency: concurrency,
  recursionLimit: size + 10,
});

/** One node that loops, which is several times faster than a node for each task. */
async function loop(size) {
  const graph = new StateGraph(Annotation.Root({ last: Annotation() }))
    .addNode("task", ({ last }) => ({ last: task(last.number + 1) }))
    .addEdge(START, "task")
    .addConditionalEdges("task", ({ last }) => (last.number < size ? "task" : END));
  return worth((await graph.compile({ checkpointer }).invoke({ last: { number: 0 } }, options(size))).last);
}

/** The functional API is faster still for a chain, but slower for a fan-out. */
function functional(size) {
  const step = functionalTask("task", async (number) => task(number));
  const chain = async () => {
    let last = { number: 0 };
    for (const _ of numbersTo(size)) last = await step(last.number + 1);
    return worth(last);
  };
  return entrypoint({ name: "chain", checkpointer }, chain).invoke(size, options(size));
}

async function fanout(size) {
  const total = Annotation({ reducer: (sum, result) => sum + worth(result), default: () => 0 });
  const graph = new StateGraph(Annotation.Root({ total }))
    .addNode("task", ({ number }) => ({ total: task(number) }))
    .addConditionalEdges(START, () => numbersTo(size).map((number) => new Send("task", { number })));
  return (await graph.compile({ checkpointer }).invoke({}, options(size))).total;
}

await perform({ chain: process.env.FORM === "functional" ? functional : loop, fanout });
