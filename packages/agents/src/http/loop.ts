import { setTimeout as sleep } from "node:timers/promises";
import type { AgentError, AgentReply, AgentRequest, Usage } from "@espalier/tool-context";
import type { LanguageModel, ModelMessage, ToolResultPart } from "ai";
import { failure, fromProcessError, type Verdict, verdicts } from "../failures.js";
import { reportProgress } from "../request.js";
import { promptWithSchema } from "../schema/wire.js";
import { type ReplyFormat, replyFormat, replyOf, resultPart, withoutOldResults } from "./conversation.js";
import { classifyModelError, retryDelay } from "./failures.js";
import { type ModelStep, requestStep, type ToolCall } from "./model-step.js";
import { createToolbox, REPLY_TOOL, type Toolbox, type ToolDeclaration } from "./tools.js";
import { addUsage, type Price } from "./usage.js";

export interface LoopOptions {
  id: string;
  model: LanguageModel;
  maxSteps: number;
  maxOutputTokens?: number;
  price?: Price;
  apiKey?: string;
  loginFix: string;
}

/** Requests beyond `maxSteps`, in which no tool runs. The first still declares the tools, to keep the cache. */
const CLOSING_STEPS = 2;
const NO_STEPS_LEFT = "No steps are left. Give your final answer now, from what you have done so far.";
const NO_ANSWER = "You gave no answer. Give your final answer now.";

/** One call: the conversation and what it has cost. */
export class ToolLoop {
  private readonly format: ReplyFormat | undefined;
  private readonly toolbox: Toolbox;
  private messages: ModelMessage[];
  private usage: Usage | undefined;

  constructor(
    private readonly request: AgentRequest,
    private readonly options: LoopOptions,
  ) {
    this.format = replyFormat(options.model, request.schema);
    this.toolbox = createToolbox(request, { apiKey: options.apiKey });
    const content = this.format ? request.prompt : promptWithSchema(request.prompt, request.schema);
    this.messages = [{ role: "user", content }];
  }

  async run(): Promise<AgentReply> {
    const { maxSteps } = this.options;
    let wasSilent = false;
    for (let taken = 0; taken < maxSteps + CLOSING_STEPS; taken++) {
      const isClosing = taken >= maxSteps;
      if (taken === maxSteps) this.messages.push({ role: "user", content: NO_STEPS_LEFT });
      const step = await this.ask({ mustAnswer: taken > maxSteps });
      const reply = replyOf(step, this.format);
      if (reply && !reply.stopped && step.calls.length === 0 && !step.text.trim()) {
        if (wasSilent) throw this.fail(verdicts.emptyReply, "it finished without an answer.");
        wasSilent = true;
        this.messages.push({ role: "user", content: NO_ANSWER });
        continue;
      }
      // Calls beside a reply still run: the reply may report the edits that they make.
      const calls = reply?.stopped ? [] : step.calls.filter(({ name }) => !(reply && name === REPLY_TOOL));
      const results = await this.runCalls(calls, isClosing);
      if (reply) return { ...reply, usage: this.usage };
      this.messages.push(...step.messages, { role: "tool", content: results });
    }
    const detail = `it used its ${maxSteps} steps and gave no answer when asked. Raise maxSteps.`;
    throw this.fail({ kind: "fatal", code: "max_steps" }, detail);
  }

  private async runCalls(calls: ToolCall[], isClosing: boolean): Promise<ToolResultPart[]> {
    const results: ToolResultPart[] = [];
    for (const call of calls) {
      this.request.signal.throwIfAborted();
      const result = isClosing
        ? { text: NO_STEPS_LEFT, isError: true }
        : await this.toolbox.run(call.name, call.input).catch((error: unknown) => {
            throw fromProcessError(error, this.usage);
          });
      results.push(resultPart(call, result));
    }
    return results;
  }

  private tools(mustAnswer: boolean): Record<string, ToolDeclaration> {
    if (!this.format) return this.toolbox.declarations;
    const reply = { ...this.format, description: "Give your final answer. This ends the task." };
    return { ...(mustAnswer ? {} : this.toolbox.declarations), [REPLY_TOOL]: reply };
  }

  /** One step, repeated through transient failures and, with less history, through a full context window. */
  private async ask({ mustAnswer }: { mustAnswer: boolean }): Promise<ModelStep> {
    const { request, options } = this;
    for (let retries = 0; ; ) {
      request.signal.throwIfAborted();
      try {
        return await requestStep({
          model: options.model,
          messages: this.messages,
          tools: this.tools(mustAnswer),
          textOnly: mustAnswer && !this.format,
          maxOutputTokens: options.maxOutputTokens,
          signal: request.signal,
          onUsage: (step) => {
            this.usage = addUsage(this.usage, step, options.price);
            if (this.usage) request.onUsage?.(this.usage);
          },
        });
      } catch (error) {
        request.signal.throwIfAborted();
        const { verdict, detail } = classifyModelError(error, Date.now());
        const shorter = verdict.code === "prompt_too_long" ? withoutOldResults(this.messages) : undefined;
        const delay = shorter ? 0 : retryDelay(verdict, retries++);
        if (delay === undefined) throw this.fail(verdict, detail, error);
        this.messages = shorter ?? this.messages;
        reportProgress(request, `retrying: ${detail}`);
        await sleep(delay, undefined, { signal: request.signal }).catch(() => {});
      }
    }
  }

  private fail(verdict: Verdict, detail: string, cause?: unknown): AgentError {
    const { id, loginFix, apiKey } = this.options;
    // Some servers quote the key that they refuse. A short one is a placeholder, and may be a common word.
    const safe = apiKey && apiKey.length >= 12 ? detail.replaceAll(apiKey, "[key]") : detail;
    return failure(verdict, { agent: id, detail: safe, loginFix, usage: this.usage, cause });
  }
}
