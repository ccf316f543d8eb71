import { type Attributes, type Context, context, type Span, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { type Failure, keyOf, type RunEvent, type TaskKey } from "../journal/events.js";

type Started = Extract<RunEvent, { type: "task.started" }>;
type Ended = Extract<RunEvent, { type: "task.stopped" | "task.finished" }>;

/** Only the code of an error is recorded. Its message can quote a prompt or a reply. */
function end(span: Span | undefined, error: Pick<Failure, "code"> | undefined): void {
  if (error) span?.setAttribute("error.type", error.code).setStatus({ code: SpanStatusCode.ERROR });
  span?.end();
}

const message = (role: string, content: unknown, more?: object): string =>
  JSON.stringify([
    {
      role,
      parts: [{ type: "text", content: typeof content === "string" ? content : JSON.stringify(content) }],
      ...more,
    },
  ]);

function taskAttributes({ id, iteration, kind, meta: { trellis } }: Started): Attributes {
  return {
    "espalier.task.id": id,
    "espalier.task.iteration": iteration,
    "espalier.task.kind": kind,
    "espalier.trellis.phase": trellis?.phase,
    "espalier.trellis.role": trellis?.role,
    "espalier.trellis.work": trellis?.work,
  };
}

function usageAttributes({ usage }: Ended): Attributes {
  if (!usage) return {};
  return {
    "gen_ai.usage.input_tokens": usage.inputTokens + (usage.cachedInputTokens ?? 0),
    "gen_ai.usage.cache_read.input_tokens": usage.cachedInputTokens,
    "gen_ai.usage.output_tokens": usage.outputTokens,
    "espalier.usage.usd": usage.usd,
  };
}

/** The OpenTelemetry spans of one owner's part of a run. Without a registered SDK it does nothing. */
export class Tracing {
  private readonly tracer = trace.getTracer("@espalier/trellis-runtime");
  private readonly tasks = new Map<string, { task: Span; call?: Span }>();
  private run: Span | undefined;

  constructor(private readonly options: { runId: string; workflow: string; recordContent: boolean }) {}

  begin(): void {
    const { runId, workflow } = this.options;
    const attributes = {
      "gen_ai.operation.name": "invoke_workflow",
      "gen_ai.workflow.name": workflow,
      "espalier.run.id": runId,
    };
    const span = this.tracer.startSpan(`invoke_workflow ${workflow}`, { attributes });
    if (span.isRecording()) this.run = span;
  }

  apply(event: RunEvent): void {
    if (!this.run) return;
    if (event.type === "task.started") this.startAttempt(event);
    else if (event.type === "task.stopped" || event.type === "task.finished") this.endAttempt(event);
    else if (event.type === "run.ended") {
      for (const { task, call } of this.tasks.values())
        for (const span of [call, task]) end(span, { code: "cancelled" });
      end(
        this.run.setAttribute("espalier.run.status", event.status),
        event.status === "failed" ? event.error : undefined,
      );
    }
  }

  /** In this context, spans that an agent's own libraries make become children of its call. */
  contextOfCall(task: TaskKey): Context {
    const call = this.tasks.get(keyOf(task))?.call;
    return call ? under(call) : context.active();
  }

  async withinTool<Value>(
    task: TaskKey,
    tool: { name: string; key: string },
    work: () => Promise<Value>,
  ): Promise<Value> {
    const call = this.tasks.get(keyOf(task))?.call;
    if (!call) return work();
    const attributes = {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": tool.name,
      "gen_ai.tool.call.id": tool.key,
    };
    const span = this.tracer.startSpan(`execute_tool ${tool.name}`, { attributes }, under(call));
    try {
      const value = await context.with(under(span), work);
      end(span, undefined);
      return value;
    } catch (error) {
      end(span, { code: error instanceof Error ? error.name : "_OTHER" });
      throw error;
    }
  }

  private startAttempt(event: Started): void {
    const { id, agent, attempt, prompt } = event;
    const task =
      this.tasks.get(keyOf(event))?.task ??
      this.tracer.startSpan(`task ${id}`, { attributes: taskAttributes(event) }, under(this.run as Span));
    // An adapter's id is its provider and its model, joined by a colon.
    const [, provider, model] = /^([^:]*)(?::(.*))?$/s.exec(agent ?? "") ?? [];
    const attributes: Attributes = {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.name": agent,
      "gen_ai.provider.name": { "claude-code": "anthropic", codex: "openai" }[provider as string] ?? provider,
      "gen_ai.request.model": model,
      "espalier.task.attempt": attempt,
      ...(this.options.recordContent && { "gen_ai.input.messages": message("user", prompt) }),
    };
    const call = agent
      ? this.tracer.startSpan(`invoke_agent ${agent}`, { kind: SpanKind.CLIENT, attributes }, under(task))
      : undefined;
    this.tasks.set(keyOf(event), { task, call });
  }

  private endAttempt(event: Ended): void {
    const spans = this.tasks.get(keyOf(event));
    if (!spans) return;
    if (event.type === "task.finished" && this.options.recordContent && !event.error) {
      spans.call?.setAttribute("gen_ai.output.messages", message("assistant", event.output, { finish_reason: "stop" }));
    }
    end(spans.call?.setAttributes(usageAttributes(event)), event.error);
    spans.call = undefined;
    if (event.type === "task.stopped") return;
    end(
      spans.task.setAttributes({ "espalier.task.status": event.status, "espalier.task.cached": event.cached }),
      event.error,
    );
    this.tasks.delete(keyOf(event));
  }
}

function under(parent: Span): Context {
  return trace.setSpan(context.active(), parent);
}
