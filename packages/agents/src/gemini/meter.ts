import { setTimeout as sleep } from "node:timers/promises";
import type { AgentRequest, Usage } from "@espalier/tool-context";
import { awakeMs } from "@espalier/workspace";
import { z } from "zod";
import type { Problem } from "../acp/failures.js";
import type { Result, Update } from "../acp/messages.js";
import { Tally } from "../acp/meter.js";
import type { PresetMeter } from "../acp/preset.js";
import { verdicts } from "../failures.js";
import { lenient, parseJson, tokenCount } from "../json.js";
import type { Price } from "../price.js";
import { reportProgress } from "../request.js";
import type { ToolResult } from "../tools/task-tools.js";
import { classifyGeminiError } from "./failures.js";

const [string, count] = [z.string().catch(""), tokenCount.catch(0)];
const recordSchema = z.object({
  attributes: z.object({
    "event.name": z.string(),
    model: string,
    role: string,
    input_token_count: count,
    cached_content_token_count: count,
    output_token_count: count,
    thoughts_token_count: count,
    tool_token_count: count,
    finish_reasons: z.array(string).catch([]),
    status_code: lenient(z.number()),
    error: string,
  }),
});
type LogRecord = z.infer<typeof recordSchema>["attributes"];

/** Of one answer, with its thoughts. */
const MAX_OUTPUT_TOKENS = 65_536;
const LOG_TIMEOUT_MS = 30_000;
const NO_LOG = "it logged no usage, so no budget can be kept. If it is out of date, update it.";
const never = new Promise<never>(() => {});

export interface GeminiTerms {
  request: AgentRequest;
  /** Gives the lines that the log has gained since it was last called. */
  newLines(): Iterable<string>;
  priceOf(model: string): Price | undefined;
}

/**
 * Reads Gemini CLI's log of requests. The protocol has tokens only after a success, and leaves out the requests that
 * choose a model or shorten the conversation.
 */
export class GeminiMeter implements PresetMeter {
  private readonly tally: Tally;
  private record: string[] = [];
  /** The size of the conversation at each answer that the protocol has told of. */
  private readonly told: number[] = [];
  /** How many of those answers the log has. It is written once a second, and at the exit. */
  private logged = 0;
  /** The requests that were neither answered nor turned down. */
  private open = 0;
  private overBudget = false;
  private finishReasons: string[] = [];
  private error: Problem | undefined;
  private fault: Problem | undefined;

  constructor(private readonly terms: GeminiTerms) {
    this.tally = new Tally(terms.request.budget);
  }

  read({ sessionUpdate, used = 0 }: Update): void {
    if (sessionUpdate === "usage_update") this.told.push(used);
  }

  finish({ stopReason }: Result): void {
    // It gives this reason for a conversation that no longer fits, and not for an answer that was cut off.
    if (stopReason !== "max_tokens") return;
    this.fault ??= { verdict: verdicts.promptTooLong, detail: "the conversation does not fit the model's context." };
  }

  private readLog(): void {
    for (const line of this.terms.newLines()) {
      this.record.push(line);
      // The records are indented JSON, one after another.
      if (line !== "}") continue;
      const record = recordSchema.safeParse(parseJson(this.record.splice(0).join("\n"))).data?.attributes;
      if (record) this.take(record);
    }
  }

  private take(record: LogRecord): void {
    const { "event.name": name, model, role } = record;
    if (name === "gemini_cli.api_request") {
      this.open++;
      this.overBudget ||= !this.tally.canGoOn();
    }
    if (name === "gemini_cli.api_error") {
      if (record.status_code !== undefined) this.open--;
      this.error = classifyGeminiError({ status: record.status_code, body: record.error });
      if (this.error.verdict.kind === "transient")
        reportProgress(this.terms.request, `retrying: ${this.error.verdict.code}`);
    }
    if (name !== "gemini_cli.api_response") return;
    this.open--;
    const read = record.cached_content_token_count;
    const input = Math.max(0, record.input_token_count - read) + record.tool_token_count;
    const output = record.output_token_count + record.thoughts_token_count;
    this.tally.add({ input, read, written: 0, output }, { model, price: this.terms.priceOf(model) });
    if (role !== "main") return;
    this.logged++;
    this.finishReasons = record.finish_reasons;
    this.error = undefined;
  }

  /** True if the answers that the log still lacks cannot have used up the budget. */
  private isLogRecentEnough(): boolean {
    this.readLog();
    const pending = this.told.slice(this.logged);
    const most = { input: pending.reduce((sum, size) => sum + size, 0), output: pending.length * MAX_OUTPUT_TOKENS };
    return this.logged > 0 && (pending.length === 0 || this.tally.hasRoomFor(most));
  }

  private async catchUp(): Promise<void> {
    const deadline = awakeMs() + LOG_TIMEOUT_MS;
    while (!this.isLogRecentEnough()) {
      if (this.terms.request.signal.aborted) return;
      if (awakeMs() > deadline) this.fault ??= { verdict: verdicts.setup, detail: NO_LOG };
      if (this.fault) return;
      await sleep(5);
    }
  }

  /** A request is counted before its tools run. If no other can follow it, the call waits here to be cancelled. */
  async aroundTool(run: () => Promise<ToolResult>): Promise<ToolResult> {
    const { signal } = this.terms.request;
    await this.catchUp();
    this.overBudget ||= !this.tally.canGoOn();
    if (this.overBudget || this.fault || signal.aborted) return never;
    const result = await run();
    return signal.aborted ? never : result;
  }

  usage(): Usage | undefined {
    this.readLog();
    return this.tally.total();
  }

  isComplete = (): boolean => this.open <= 0 && this.logged >= this.told.length;
  isOverBudget = (): boolean => this.overBudget;
  problem = (): Problem | undefined => this.fault ?? (this.overBudget ? this.tally.problem() : undefined);
  lastError = (): Problem | undefined => this.error;

  stopped(): "cut_off" | "refused" | undefined {
    if (this.error) return undefined;
    if (this.finishReasons.includes("length")) return "cut_off";
    return this.finishReasons.includes("content_filter") ? "refused" : undefined;
  }
}
