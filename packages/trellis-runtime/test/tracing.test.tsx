import { AgentError, defineTool, Task } from "@espalier/trellis-runtime";
import { scriptedAgent } from "@espalier/trellis-runtime/testing";
import { context, SpanStatusCode, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { expect, it } from "vitest";
import { z } from "zod";
import { scratch } from "../../../test-support/project.js";
import { run } from "./harness.js";

const exporter = new InMemorySpanExporter();
const provider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
trace.setGlobalTracerProvider(provider);
context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());

async function traced(options) {
  exporter.reset();
  const look = defineTool({
    name: "look",
    description: "Looks",
    input: z.object({ at: z.string() }),
    execute: () => "secret result",
  });
  const script = async ({ task, tools }) => {
    if (task.attempt === 1)
      return new AgentError({ kind: "transient", code: "server_error", message: "secret error", retryAfterMs: 0 });
    trace.getTracer("library").startSpan("request").end();
    await tools.look.execute({ at: "secret argument" });
    return "secret reply";
  };
  const agent = scriptedAgent(script, {
    id: "anthropic:big",
    usage: { inputTokens: 10, cachedInputTokens: 5, outputTokens: 2, usd: 0.5 },
  });
  await run(
    <Task id="ask" agent={agent} tools={[look]}>
      secret prompt
    </Task>,
    options,
  );
  await provider.forceFlush();
  return exporter.getFinishedSpans();
}

it("nests spans for the run, its tasks, their calls and their tools, with no text", async () => {
  const spans = await traced();
  const parentOf = (span) => spans.find((other) => other.spanContext().spanId === span.parentSpanContext?.spanId)?.name;
  expect(spans.map((span) => `${parentOf(span)} > ${span.name}`)).toEqual([
    "task ask > invoke_agent anthropic:big",
    "invoke_agent anthropic:big > request",
    "invoke_agent anthropic:big > execute_tool look",
    "task ask > invoke_agent anthropic:big",
    "invoke_workflow test > task ask",
    "undefined > invoke_workflow test",
  ]);
  expect(spans[0]).toMatchObject({
    status: { code: SpanStatusCode.ERROR },
    attributes: { "error.type": "server_error" },
  });
  expect(spans[3].attributes).toMatchObject({
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.provider.name": "anthropic",
    "gen_ai.request.model": "big",
    "gen_ai.usage.input_tokens": 15,
    "gen_ai.usage.output_tokens": 2,
  });
  expect(JSON.stringify(spans.map(({ attributes, events, status }) => [attributes, events, status]))).not.toContain(
    "secret",
  );
});

it("records prompts and replies on request", async () => {
  const { attributes } = (await traced({ telemetry: { recordContent: true } }))[3];
  expect(JSON.parse(attributes["gen_ai.input.messages"])).toEqual([
    { role: "user", parts: [{ type: "text", content: "secret prompt" }] },
  ]);
  expect(attributes["gen_ai.output.messages"]).toContain("secret reply");
});

it("reaches the user's SDK from the built package, which carries its own copy of the API", async () => {
  const built = await import("../dist/index.js");
  exporter.reset();
  const step = () => trace.getTracer("library").startSpan("request").end();
  const agent = { id: "own", generate: async () => step() ?? { text: "Done" } };
  const workflow = built.defineWorkflow({ name: "built" }, () => built.Task({ id: "ask", agent, children: "Ask" }));
  await built.runWorkflow(workflow, { cwd: scratch(), stateDir: scratch() });
  const spans = exporter.getFinishedSpans();
  expect(spans.map(({ name }) => name)).toEqual(["request", "invoke_agent own", "task ask", "invoke_workflow built"]);
  expect(spans[0].parentSpanContext.spanId).toBe(spans[1].spanContext().spanId);
});
