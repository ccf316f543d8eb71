import type { CallBudget, Usage } from "@espalier/tool-context";
import { canGoOn, describeShortfall, isLimit } from "../budget.js";
import { type Ending, type EventReader, type Exit, unfinished } from "../cli/run.js";
import { MAX_REPLY_LENGTH, TOO_LONG, verdicts } from "../failures.js";
import { firstString, isRecord } from "../json.js";
import { SERVER_NAME } from "../tools/serve.js";
import type { Channel } from "./channel.js";
import { type Event, eventSchema } from "./event-schema.js";
import { classifyClaudeFailure, quotaUntil } from "./failures.js";
import { ClaudeMeter } from "./meter.js";

export const PRICE_FIX = "Update Claude Code or choose a model that it knows, or set the budget in tokens.";

/** The first rejections may only mean that a subscription's token is due for a refresh. */
const MAX_AUTH_REJECTIONS = 3;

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
  /** Since the model last answered. */
  private retries: { last?: Event; rejections: number } = { rejections: 0 };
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
    const rejections = this.retries.rejections + Number(event.error === "authentication_failed");
    this.retries = { last: event, rejections };
    return [`retrying after ${event.error_status ?? "a connection error"}`];
  }

  private readMessage({ message, error }: Event): string[] {
    this.apiError = error;
    // A message with an error was written by the CLI, not by the model.
    if (error) return [];
    this.retries = { rejections: 0 };
    return (message?.content ?? []).flatMap(({ type, text, name, input }) => {
      if (type === "text") {
        const earlier = this.text.messageId === message?.id ? this.text.value : "";
        this.text = {
          messageId: message?.id,
          value: earlier.length > MAX_REPLY_LENGTH ? earlier : earlier + (text ?? ""),
        };
      }
      if (name === "StructuredOutput") this.attemptedOutput = input;
      if (type === "tool_use") this.wants[name === "StructuredOutput" ? "end" : "tools"] = true;
      if (type !== "tool_use" || name === "StructuredOutput" || !isRecord(input)) return [];
      // The tool server reports its own calls.
      if (name?.startsWith(TOOL_PREFIX)) return [];
      return `${name} ${firstString(input.command, input.file_path, input.pattern)}`;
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

  isFinished(): boolean {
    return this.result !== undefined;
  }

  isHopeless(): boolean {
    const awaitsReset = this.retries.last?.usage_limit !== undefined;
    return this.isRejected() || this.lacksPrice() || this.missingTools.length > 0 || awaitsReset || this.isFlooded();
  }

  private isFlooded(): boolean {
    return this.text.value.length > MAX_REPLY_LENGTH;
  }

  private lacksPrice(): boolean {
    return this.meter.isUnpriced && isLimit(this.call.budget?.usd);
  }

  private isRejected(): boolean {
    return this.retries.rejections >= MAX_AUTH_REJECTIONS;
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
    if (this.isFlooded()) return { verdict: verdicts.outputTooLarge, detail: TOO_LONG };
    const { last: lastRetry } = this.retries;
    // Claude Code would wait for hours, where the next agent of a chain could go on.
    if (lastRetry?.usage_limit) {
      return { verdict: quotaUntil(lastRetry.usage_limit.resets_at, now), detail: "its usage limit is reached." };
    }
    const text = this.text.value;
    const ranOut = result?.subtype === "error_max_budget_usd" || (this.overBudget && result?.subtype !== "success");
    // An answer that has been paid for is not thrown away.
    if (ranOut && this.wants.end && !this.wants.tools) return { output: this.attemptedOutput, text };
    if (ranOut) return { verdict: verdicts.budgetExhausted, detail: describeShortfall(this.call.budget) };
    if (!result) return unfinished(exit, { started: this.started });
    if (result.stop_reason === "refusal") return { text: text || result.result, stopped: "refused" };
    const hitLimit = result.stop_reason === "max_tokens" || result.stop_reason === "model_context_window_exceeded";
    if (hitLimit || this.apiError === "max_output_tokens") return { text, stopped: "cut_off" };
    // The runtime can repair a reply of the wrong shape, which costs less than doing the work again.
    if (result.subtype === "error_max_structured_output_retries") return { output: this.attemptedOutput, text };
    if (result.is_error !== false || result.subtype !== "success") {
      const detail = result.result || result.errors?.join("\n") || exit.stderr || `it ended with ${result.subtype}.`;
      const { started, apiError, limit } = this;
      const verdict = classifyClaudeFailure({ result, started, apiError, limit, lastRetry }, now);
      return verdict.code === "refused" ? { text: detail, stopped: "refused" } : { verdict, detail };
    }
    if (result.structured_output !== undefined) return { output: result.structured_output, text: result.result };
    if (result.result?.trim()) return { text: result.result };
    return { verdict: verdicts.emptyReply, detail: "it finished without an answer." };
  }
}
