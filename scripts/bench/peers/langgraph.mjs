/** Runs a graph for `warmUp` steps, then prints the milliseconds that a run of `calls` steps takes. */

import { Annotation, END, MemorySaver, START, StateGraph } from "@langchain/langgraph";

const { warmUp, calls } = JSON.parse(process.argv[2]);
const graph = new StateGraph(Annotation.Root({ left: Annotation(), message: Annotation() }))
  .addNode("echo", ({ left }) => ({ left: left - 1, message: `hello ${left}` }))
  .addEdge(START, "echo")
  .addConditionalEdges("echo", ({ left }) => left > 0 ? "echo" : END)
  .compile({ checkpointer: new MemorySaver() });

function run(steps, thread_id) {
  return graph.invoke({ left: steps }, { recursionLimit: steps + 1, configurable: { thread_id } });
}

await run(warmUp, "warm-up");
const started = performance.now();
await run(calls, "timed");
console.log(performance.now() - started);
