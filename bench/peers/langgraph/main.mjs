// LangGraph with its SQLite checkpointer. Its state is as small as the work allows, since every checkpoint holds it.

import { Annotation, END, Send, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { concurrency, numbersTo, perform, task, worth } from "./work.mjs";

const run = (graph, input, size) =>
  graph.compile({ checkpointer: SqliteSaver.fromConnString("langgraph.db") }).invoke(input, {
    configurable: { thread_id: "bench" },
    durability: "sync",
    maxConcurrency: concurrency,
    recursionLimit: size + 10,
  });

await perform({
  /** One node that loops, which is several times faster than a node for each task. */
  async chain(size) {
    const graph = new StateGraph(Annotation.Root({ last: Annotation() }))
      .addNode("task", ({ last }) => ({ last: task(last.number + 1) }))
      .addEdge(START, "task")
      .addConditionalEdges("task", ({ last }) => (last.number < size ? "task" : END));
    return worth((await run(graph, { last: { number: 0 } }, size)).last);
  },

  async fanout(size) {
    const total = Annotation({ reducer: (sum, result) => sum + worth(result), default: () => 0 });
    const graph = new StateGraph(Annotation.Root({ total }))
      .addNode("task", ({ number }) => ({ total: task(number) }))
      .addConditionalEdges(START, () => numbersTo(size).map((number) => new Send("task", { number })));
    return (await run(graph, {}, size)).total;
  },
});
