import { setTimeout as sleep } from "node:timers/promises";
import type { AgentError, AgentReply, AgentRequest } from "@espalier/tool-context";
import type { LanguageModel, ModelMessage } from "ai";
import { describeShortfall } from "../budget.js";
import { failure, fromProcessError, type Verdict, verdicts } from "../failures.js";
import { type Price, toUsage } from "../price.js";
import { reportProgress } from "../request.js";
import { promptOf } from "../schema/wire.js";
import type { ToolResult } from "../tools/task-tools.js";
import { answerAllowance, bytesOf, workAllowance } from "./allowance.js";
import {
  type ReplyFormat,
  replyFormat,
  replyOf,
  resultPart,
  withoutOldResults,
  withoutSignedThinking,
} from "./conversation.js";
import { classifyModelError, retryDelay } from "./failures.js";
import { Meter } from "./meter.js";
import { type ModelStep, requestStep, type ToolCall } from "./model-step.js";
import { OutputLimit } from "./output-limit.js";
import { fallbackOutputLimit, modelIdOf } from "./provider-options.js";
import { createToolbox, REPLY_TOOL, type Toolbox, type ToolDeclaration } from "./tools.js";
import { OLLAMA_FIX, TruncationWatch, withProtectedTask } from "./truncation.js";

export interface LoopOptions {
  id: string;
  model: LanguageModel;
  effort?: string;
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

const BUDGET_LOW = "The budget is nearly spent. Give your final answer now, from what you have done so far.";
/** Anthropic's limit, and far more than any context window holds. */
const MAX_REQUEST_BYTES = 32_000_000;
const MAX_CALLS_PER_STEP = 128;
const TOO_MANY_CALLS = `It did not run: one answer may make ${MAX_CALLS_PER_STEP} tool calls.`;

/** How the next request is made. */
interface Terms {
  mustAnswer: boolean;
  maxOutputTokens: number | undefined;
  /** True when the budget, and no setting, is what limits the output. */
  isRationed: boolean;
}

/** One call: the conversation and what it has cost. */
export class ToolLoop {
  private readonly format: ReplyFormat | undefined;
  private readonly toolbox: Toolbox;
  private readonly meter: Meter;
  private readonly limit: OutputLimit;
  private readonly watch: TruncationWatch;
  private messages: ModelMessage[];
  /** Once set, the next request is the last that the budget pays for. */
  private isLast = false;

  constructor(
    private readonly request: AgentRequest,
    private readonly options: LoopOptions,
  ) {
    this.format = replyFormat(options.model, request.schema);
    this.toolbox = createToolbox(request, { keys: [options.apiKey] });
    const prompt = promptOf(request, this.format);
    this.messages = [{ role: "user", content: prompt }];
    this.meter = new Meter({ budget: request.budget, price: options.price, content: [prompt, this.tools(false)] });
    this.limit = new OutputLimit({ own: options.maxOutputTokens, fallback: fallbackOutputLimit(options.model) });
    this.watch = new TruncationWatch(modelIdOf(options.model));
  }

  async run(): Promise<AgentReply> {
    const { maxSteps } = this.options;
    let wasSilent = false;
    for (let taken = 0; taken < maxSteps + CLOSING_STEPS; taken++) {
      const isClosing = taken >= maxSteps;
      if (taken === maxSteps) this.messages.push({ role: "user", content: NO_STEPS_LEFT });
      const { step, terms } = await this.ask({ mustAnswer: taken > maxSteps });
      const reply = replyOf(step, this.format);
      const isSilent = reply && !reply.stopped && step.calls.length === 0 && !step.text.trim();
      const ranOut = reply?.stopped === "cut_off" && terms.isRationed;
      if (this.isLast && (!reply || isSilent || ranOut)) throw this.exhausted();
      if (ranOut) {
        this.askForLastAnswer();
        continue;
      }
      if (reply?.stopped === "cut_off" && this.limit.isSqueezed && this.shorten()) continue;
      if (isSilent) {
        if (wasSilent) throw this.fail(verdicts.emptyReply, "it finished without an answer.");
        wasSilent = true;
        this.messages.push({ role: "user", content: NO_ANSWER });
        continue;
      }
      // Calls beside a reply still run: the reply may report the edits that they make.
      const calls = reply?.stopped ? [] : step.calls.filter(({ name }) => !(reply && name === REPLY_TOOL));
      const results = await this.runCalls(calls, isClosing || this.isLast);
      if (reply) return { ...reply, usage: this.meter.usage };
      const content = this.meter.admit(results).map((result, at) => resultPart(calls[at] as ToolCall, result));
      this.messages.push(...step.messages, { role: "tool", content });
    }
    const detail = `it used its ${maxSteps} steps and gave no answer when asked. Raise maxSteps.`;
    throw this.fail({ kind: "fatal", code: "max_steps" }, detail);
  }

  private async runCalls(calls: ToolCall[], isClosing: boolean): Promise<ToolResult[]> {
    const results: ToolResult[] = [];
    for (const call of calls) {
      this.request.signal.throwIfAborted();
      const result =
        isClosing || results.length >= MAX_CALLS_PER_STEP
          ? { text: isClosing ? NO_STEPS_LEFT : TOO_MANY_CALLS, isError: true }
          : await this.toolbox.run(call.name, call.input).catch((error: unknown) => {
              throw fromProcessError(error, { usage: this.meter.usage });
            });
      results.push(result);
    }
    return results;
  }

  private tools(mustAnswer: boolean): Record<string, ToolDeclaration> {
    if (!this.format) return this.toolbox.declarations;
    const reply = { ...this.format, description: "Give your final answer. This ends the task." };
    return { ...(mustAnswer ? {} : this.toolbox.declarations), [REPLY_TOOL]: reply };
  }

  private askForLastAnswer(): void {
    this.isLast = true;
    this.messages.push({ role: "user", content: BUDGET_LOW });
  }

  /** Turns to the answer when the budget cannot pay for more work, and throws when it cannot pay for that either. */
  private terms(mustAnswer: boolean): Terms {
    const { funds, input, isLimited } = this.meter;
    if (!isLimited) return { mustAnswer, maxOutputTokens: this.limit.wanted, isRationed: false };
    const forWork = this.isLast ? undefined : workAllowance(funds, input);
    if (forWork === undefined && !this.isLast) this.askForLastAnswer();
    const allowed = forWork ?? answerAllowance(funds, input);
    if (allowed === undefined) throw this.exhausted();
    return {
      mustAnswer: mustAnswer || this.isLast,
      maxOutputTokens: Math.min(allowed, this.limit.underBudget),
      isRationed: allowed < this.limit.underBudget,
    };
  }

  /** Undefined for an answer that the model gave without seeing its task. */
  private async send({ mustAnswer, maxOutputTokens }: Terms): Promise<ModelStep | undefined> {
    if (bytesOf(this.messages) > MAX_REQUEST_BYTES) {
      throw Object.assign(new Error("the conversation is over its limit of 32 MB."), { code: "request_too_large" });
    }
    const messages = mustAnswer ? withoutSignedThinking(this.messages) : this.messages;
    const step = await requestStep({
      model: this.options.model,
      effort: this.options.effort,
      ...(this.watch.protectsTask ? withProtectedTask(messages) : { messages }),
      tools: this.tools(mustAnswer),
      textOnly: mustAnswer && !this.format,
      maxOutputTokens,
      signal: this.request.signal,
      onUsage: (counts, known) => {
        const total = this.meter.count(counts, known);
        if (total) this.request.onUsage?.(total);
      },
    });
    const { wasFull } = this.watch;
    const seen = this.watch.review(step, { messages, hasAllTools: !mustAnswer });
    if (this.watch.wasFull && !wasFull) reportProgress(this.request, OLLAMA_FIX);
    if (seen === "task_dropped") return undefined;
    if (seen === "task_cut")
      throw Object.assign(new Error("the server cut the task short."), { code: "request_too_large" });
    this.meter.advance({ counts: step.counts, bytes: bytesOf(step.messages) });
    return step;
  }

  /** False when no tool result is left to drop. */
  private shorten(): boolean {
    const shorter = withoutOldResults(this.messages);
    if (!shorter) return false;
    this.messages = shorter;
    this.limit.release();
    return true;
  }

  /** One step, repeated through transient failures and, with less history, through a full context window. */
  private async ask({ mustAnswer }: { mustAnswer: boolean }): Promise<{ step: ModelStep; terms: Terms }> {
    const { request } = this;
    for (let retries = 0; ; ) {
      request.signal.throwIfAborted();
      const terms = this.terms(mustAnswer);
      try {
        const step = await this.send(terms);
        if (step) return { step, terms };
      } catch (error) {
        request.signal.throwIfAborted();
        const { verdict, detail, isFinal } = classifyModelError(error, Date.now());
        if (verdict.code === "refused") {
          return {
            step: { text: this.hideKey(detail), rawInput: "", calls: [], finishReason: "content-filter", messages: [] },
            terms,
          };
        }
        const canShorten = withoutOldResults(this.messages) !== undefined;
        if (this.limit.lower({ verdict, detail }, { tried: terms.maxOutputTokens, canShorten })) continue;
        if (verdict.code === "max_steps" && this.isLast) throw this.exhausted();
        const isShorter = verdict.code === "prompt_too_long" && this.shorten();
        const delay = isShorter ? 0 : isFinal ? undefined : retryDelay(verdict, retries++, Math.random());
        if (delay === undefined) throw this.fail(verdict, detail, error);
        reportProgress(request, `retrying: ${this.hideKey(detail)}`);
        await sleep(delay, undefined, { signal: request.signal }).catch(() => {});
      }
    }
  }

  private exhausted(): AgentError {
    const { id, price } = this.options;
    const usage = this.meter.usage ?? toUsage({ input: 0, read: 0, written: 0, output: 0 }, price);
    return failure(verdicts.budgetExhausted, { agent: id, detail: describeShortfall(this.request.budget), usage });
  }

  /** Some servers quote the key that they refuse. A short one is a placeholder, and may be a common word. */
  private hideKey(detail: string): string {
    const { apiKey } = this.options;
    return apiKey && apiKey.length >= 12 ? detail.replaceAll(apiKey, "[key]") : detail;
  }

  private fail(verdict: Verdict, detail: string, cause?: unknown): AgentError {
    const { id, loginFix } = this.options;
    const isFull = verdict.code === "prompt_too_long" || (verdict.code === "max_steps" && this.watch.wasFull);
    const fix = isFull && this.watch.isOllama ? `\n${OLLAMA_FIX}` : "";
    return failure(verdict, {
      agent: id,
      detail: this.hideKey(detail) + fix,
      loginFix,
      usage: this.meter.usage,
      cause,
    });
  }
}
