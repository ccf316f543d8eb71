import type { CallBudget, Usage } from "@espalier/tool-context";
import { z } from "zod";
import { canGoOn, describeShortfall, leastCost } from "../budget.js";
import { type Ending, type EventReader, type Exit, unfinished } from "../cli/run.js";
import { verdicts } from "../failures.js";
import { lenient, tokenCount } from "../json.js";
import { addUsage, type Price, type TokenCounts, toUsage } from "../price.js";
import { classifyCodexFailure, stopReason } from "./failures.js";

const string = lenient(z.string());
const tokens = lenient(
  z.object({
    input_tokens: tokenCount,
    cached_input_tokens: lenient(tokenCount),
    cache_write_input_tokens: lenient(tokenCount),
    output_tokens: tokenCount,
  }),
);

const eventSchema = z.object({
  type: z.string(),
  message: string,
  usage: tokens,
  error: lenient(z.object({ message: z.string() })),
  item: lenient(
    z.object({ type: string, text: string, command: string, changes: lenient(z.array(z.object({ path: string }))) }),
  ),
});

const logEntrySchema = z.object({
  payload: z.object({
    type: string,
    role: string,
    usage: tokens,
    turn_token_usage: tokens,
    info: lenient(z.object({ total_token_usage: tokens, last_token_usage: tokens })),
    error: lenient(z.object({ codex_error_info: z.unknown().optional() })),
  }),
});

export interface CodexTerms {
  /** Gives the entries that the session log has gained since it was last called. */
  newLogEntries(): Iterable<unknown>;
  budget: CallBudget | undefined;
  price: Price | undefined;
}

/**
 * Reads the output of `codex exec --json`. That stream has usage only after a success, and no error codes, so both
 * are also taken from the session log.
 */
export class CodexEvents implements EventReader {
  private started = false;
  private completed = false;
  private text = "";
  private failure: string | undefined;
  private cause: unknown;
  private counts: TokenCounts = { input: 0, read: 0, written: 0, output: 0 };
  private total: Usage | undefined;
  /** The tokens of the newest request, all of which the next one reads. */
  private context = 0;
  /** Whether another request follows the newest answer: it called a tool, or it failed and is being retried. */
  private goesOn = false;
  private overBudget = false;
  /** Codex has no figures for an answer that it did not get whole. */
  private brokeOff = false;

  constructor(private readonly terms: CodexTerms) {}

  read(line: unknown): string[] {
    const { type, item, error, message, usage } = eventSchema.safeParse(line).data ?? {};
    if (type === "thread.started") this.started = true;
    if (type === "turn.completed") this.completed = true;
    if (type === "turn.failed") this.failure = error?.message ?? "the turn failed.";
    if (type === "item.completed" && item?.type === "agent_message") this.text = item.text ?? "";
    if (usage) {
      // The log has the requests one by one, which their price may depend on.
      this.readLog();
      this.count(usage);
    }
    if (type === "error" && message?.startsWith("Reconnecting")) {
      this.readLog();
      this.goesOn = true;
      this.brokeOff ||= message.includes("stream disconnected");
      return [message];
    }
    if (type !== "item.started") return [];
    // What the model said before a tool call is commentary, not its answer.
    if (item?.command || item?.changes || item?.type === "mcp_tool_call") this.text = "";
    if (item?.command) return [`shell ${item.command.replace(/^\S+ -l?c /, "")}`];
    return item?.changes?.map(({ path }) => `edit ${path}`) ?? [];
  }

  /** Every figure is a total for the call. The two sources may be out of step, so only what has grown is added. */
  private count(given: z.infer<typeof tokens>): void {
    if (!given) return;
    const read = given.cached_input_tokens ?? 0;
    const totals = {
      input: given.input_tokens - read,
      read,
      written: given.cache_write_input_tokens ?? 0,
      output: given.output_tokens,
    };
    const added = { ...totals };
    for (const kind of ["input", "read", "written", "output"] as const) {
      added[kind] = Math.max(0, totals[kind] - this.counts[kind]);
      this.counts[kind] += added[kind];
    }
    this.total = addUsage(this.total, toUsage(added, this.terms.price));
  }

  private readLog(): void {
    for (const entry of this.terms.newLogEntries()) {
      const payload = logEntrySchema.safeParse(entry).data?.payload;
      this.count(payload?.turn_token_usage ?? payload?.info?.total_token_usage);
      const last = payload?.usage ?? payload?.info?.last_token_usage;
      if (last) this.context = last.input_tokens + last.output_tokens;
      if (payload?.type?.endsWith("_call") || payload?.type?.endsWith("_call_output")) this.goesOn = true;
      if (payload?.type === "message" && payload.role === "assistant") this.goesOn = false;
      this.cause = payload?.error?.codex_error_info ?? this.cause;
    }
  }

  isOverBudget(): boolean {
    const { budget, price } = this.terms;
    const next = leastCost(this.context, price);
    this.overBudget ||= this.goesOn && !canGoOn(budget, { spent: this.total, next });
    return this.overBudget;
  }

  isFinished(): boolean {
    return this.completed || this.failure !== undefined;
  }

  usage(): Usage | undefined {
    this.readLog();
    return this.total && this.brokeOff ? { ...this.total, incomplete: true } : this.total;
  }

  ending(exit: Exit, now: Date): Ending {
    this.readLog();
    const { text } = this;
    if (this.overBudget && !this.completed) {
      return { verdict: verdicts.budgetExhausted, detail: describeShortfall(this.terms.budget) };
    }
    if (this.failure !== undefined) {
      const failure = { message: this.failure, cause: this.cause };
      const verdict = classifyCodexFailure(failure, now);
      const stopped = verdict.code === "refused" ? "refused" : stopReason(failure);
      return stopped ? { text: text || failure.message, stopped } : { verdict, detail: failure.message };
    }
    if (!this.started && /required MCP servers failed/.test(exit.stderr)) {
      return { verdict: verdicts.toolsUnavailable, detail: `it did not load the task's tools.\n${exit.stderr}` };
    }
    if (!this.completed) return unfinished(exit, { started: this.started });
    return text.trim() ? { text } : { verdict: verdicts.emptyReply, detail: "it finished without an answer." };
  }
}
