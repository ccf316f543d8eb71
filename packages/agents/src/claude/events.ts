import type { CallBudget, Usage } from "@espalier/tool-context";
import { canGoOn, describeShortfall, isLimit } from "../budget.js";
import { type Ending, type EventReader, type Exit, unfinished } from "../cli/run.js";
import { type Verdict, verdictForStatus, verdicts } from "../failures.js";
import { isRecord } from "../json.js";
import { SERVER_NAME } from "../tools/serve.js";
import type { Channel } from "./channel.js";
import { type Event, eventSchema } from "./event-schema.js";
import { ClaudeMeter } from "./meter.js";

export const PRICE_FIX = "Update Claude Code or choose a model that it knows, or set the budget in tokens.";

const API_ERRORS = new Map<string | undefined, Verdict>([
  ["authentication_failed", verdicts.auth],
  ["billing_error", verdicts.quota],
  ["model_not_found", verdicts.setup],
  ["invalid_request", verdicts.badRequest],
  ["rate_limit", verdicts.rateLimit],
]);

/** The first rejections may only mean that a subscription's token is due for a refresh. */
const MAX_AUTH_REJECTIONS = 3;
/** Claude Code does not wait, and does not say for how long, when a rate limit asks for more than this. */
const LONGEST_WAIT_MS = 60_000;

const TOOL_PREFIX = `mcp__${SERVER_NAME}__`;

export interface ClaudeCall {
  channel: Channel;
  /** The names of the task's tools. */
  tools: string[];
  budget: CallBudget | undefined;
  priced: boolean;
}

/** Reads the output of `claude -p --output-format stream-json`. */
export class ClaudeEvents implements EventReader {
  private started = false;
  private readonly meter: ClaudeMeter;
  /** What the newest answer asked for: tools, which another request must follow, or the end of the call. */
  private wants: { tools?: boolean; end?: boolean } = {};
  private overBudget = false;
  private text = { messageId: undefined as string | undefined, value: "" };
  private attemptedOutput: unknown;
  private apiError: string | undefined;
  private retries: Event[] = [];
  private limit: Event["rate_limit_info"];
  private result: Event | undefined;
  private missingTools: string[] = [];

  constructor(private readonly call: ClaudeCall) {
    this.meter = new ClaudeMeter(call);
  }

  read(line: unknown): string[] {
    const event = eventSchema.safeParse(line).data;
    if (!event) return [];
    const step = event.event?.type;
    // Each of these shows that another request is coming, and the first gives the most time to stop it.
    if ((step === "message_stop" && this.wants.tools) || event.status === "requesting" || step === "message_start") {
      this.checkBudget();
    }
    this.meter.read(event);
    if (step === "message_start") this.wants = {};
    if (step === "message_stop") this.call.channel.askCost();
    if (event.type === "assistant") return this.readMessage(event);
    if (event.type === "system") return this.readNotice(event);
    if (event.type === "rate_limit_event") this.limit = event.rate_limit_info;
    if (event.type === "result") {
      this.result = event;
      this.call.channel.close();
    }
    return [];
  }

  /** Claude Code keeps to the USD itself. */
  private checkBudget(): void {
    const next = { tokens: this.meter.context() };
    this.overBudget ||= !canGoOn({ tokens: this.call.budget?.tokens }, { spent: this.meter.total(), next });
  }

  private readNotice(event: Event): string[] {
    if (event.subtype === "init") {
      this.started = true;
      this.missingTools = this.call.tools.filter((name) => !event.tools?.includes(TOOL_PREFIX + name));
    }
    if (event.subtype !== "api_retry") return [];
    this.retries.push(event);
    return [`retrying after ${event.error_status ?? "a connection error"}`];
  }

  private readMessage({ message, error }: Event): string[] {
    this.apiError = error;
    // A message with an error was written by the CLI, not by the model.
    if (error) return [];
    this.retries = [];
    return (message?.content ?? []).flatMap(({ type, text, name, input }) => {
      if (type === "text") {
        const earlier = this.text.messageId === message?.id ? this.text.value : "";
        this.text = { messageId: message?.id, value: earlier + (text ?? "") };
      }
      if (name === "StructuredOutput") this.attemptedOutput = input;
      if (type === "tool_use") this.wants[name === "StructuredOutput" ? "end" : "tools"] = true;
      if (type !== "tool_use" || name === "StructuredOutput" || !isRecord(input)) return [];
      // The tool server reports its own calls.
      if (name?.startsWith(TOOL_PREFIX)) return [];
      return `${name} ${input.command ?? input.file_path ?? input.pattern ?? ""}`;
    });
  }

  usage(): Usage | undefined {
    return this.meter.total();
  }

  isOverBudget(): boolean {
    return this.overBudget;
  }

  interrupt(): boolean {
    if (this.started && !this.result) this.call.channel.interrupt();
    return this.started;
  }

  isHopeless(): boolean {
    return this.isRejected() || this.lacksPrice() || this.missingTools.length > 0;
  }

  private lacksPrice(): boolean {
    return this.meter.isUnpriced && isLimit(this.call.budget?.usd);
  }

  private isRejected(): boolean {
    return this.retries.filter(({ error }) => error === "authentication_failed").length >= MAX_AUTH_REJECTIONS;
  }

  /** `now` is in milliseconds since the epoch. */
  ending(exit: Exit, now: number): Ending {
    const { result } = this;
    if (this.missingTools.length > 0) {
      const detail = `it did not load the task's tools (${this.missingTools.join(", ")}). Check that no managed setting forbids MCP servers.`;
      return { verdict: verdicts.toolsUnavailable, detail };
    }
    if (this.isRejected()) return { verdict: verdicts.auth, detail: "the provider rejected the key or login." };
    if (this.lacksPrice()) return { verdict: verdicts.setup, detail: `it has no price for the model. ${PRICE_FIX}` };
    const text = this.text.value;
    const ranOut = result?.subtype === "error_max_budget_usd" || (this.overBudget && result?.subtype !== "success");
    // An answer that has been paid for is not thrown away.
    if (ranOut && this.wants.end && !this.wants.tools) return { output: this.attemptedOutput, text };
    if (ranOut) return { verdict: verdicts.budgetExhausted, detail: describeShortfall(this.call.budget) };
    if (!result) return unfinished(exit, { started: this.started });
    if (result.stop_reason === "refusal") return { text: text || result.result, stopped: "refused" };
    if (result.stop_reason === "max_tokens" || this.apiError === "max_output_tokens")
      return { text, stopped: "cut_off" };
    // The runtime can repair a reply of the wrong shape, which costs less than doing the work again.
    if (result.subtype === "error_max_structured_output_retries") return { output: this.attemptedOutput, text };
    if (result.is_error !== false || result.subtype !== "success") {
      const detail = result.result || result.errors?.join("\n") || exit.stderr || `it ended with ${result.subtype}.`;
      return { verdict: this.verdict(result, now), detail };
    }
    if (result.structured_output !== undefined) return { output: result.structured_output, text: result.result };
    if (result.result?.trim()) return { text: result.result };
    return { verdict: verdicts.emptyReply, detail: "it finished without an answer." };
  }

  private verdict(result: Event, now: number): Verdict {
    const status = result.api_error_status;
    if (result.terminal_reason === "prompt_too_long") return verdicts.promptTooLong;
    if (!this.started && status === undefined && !this.apiError) return verdicts.setup;
    const unexplained = result.terminal_reason === "api_error" ? verdicts.network : verdicts.crash;
    const verdict = API_ERRORS.get(this.apiError) ?? (status === undefined ? unexplained : verdictForStatus(status));
    if (verdict.code !== "rate_limit") return verdict;
    if (this.limit?.status === "rejected" || result.api_error === "usage_limit_reached") {
      const resetsAt = this.limit?.resetsAt;
      return {
        ...verdicts.quota,
        retryAfterMs: resetsAt === undefined ? undefined : Math.max(0, resetsAt * 1000 - now),
      };
    }
    return { ...verdict, retryAfterMs: this.retries.at(-1)?.retry_delay_ms ?? LONGEST_WAIT_MS };
  }
}
