import type { Usage } from "@espalier/tool-context";
import { z } from "zod";
import { type Ending, type EventReader, type Exit, unfinished } from "../cli/run.js";
import { type Verdict, verdictForStatus, verdicts } from "../failures.js";
import { isRecord, lenient } from "../json.js";
import { SERVER_NAME } from "../tools/serve.js";

const string = lenient(z.string());
const number = lenient(z.number());

const tokensSchema = z.object({
  input_tokens: number,
  cache_creation_input_tokens: number,
  cache_read_input_tokens: number,
  output_tokens: number,
});
type Tokens = Partial<z.infer<typeof tokensSchema>>;

const messageSchema = z.object({
  id: string,
  usage: lenient(tokensSchema),
  content: lenient(z.array(z.object({ type: string, text: string, name: string, input: z.unknown().optional() }))),
});

const modelUsageSchema = z.object({
  inputTokens: number,
  cacheCreationInputTokens: number,
  cacheReadInputTokens: number,
  outputTokens: number,
  costBasis: string,
});

const eventSchema = z.object({
  type: z.string(),
  subtype: string,
  error: string,
  tools: lenient(z.array(z.string())),
  message: lenient(messageSchema),
  event: lenient(z.object({ type: string, message: lenient(messageSchema), usage: lenient(tokensSchema) })),
  rate_limit_info: lenient(z.object({ status: string, resetsAt: number })),
  error_status: number,
  retry_delay_ms: number,
  is_error: lenient(z.boolean()),
  stop_reason: string,
  terminal_reason: string,
  api_error: string,
  api_error_status: number,
  result: string,
  errors: lenient(z.array(z.string())),
  structured_output: z.unknown().optional(),
  total_cost_usd: number,
  usage: lenient(tokensSchema),
  modelUsage: lenient(z.record(z.string(), modelUsageSchema)),
});
type Event = z.infer<typeof eventSchema>;

function sumTokens(parts: Tokens[]): Usage {
  const sum = (key: keyof Tokens): number => parts.reduce((total, part) => total + (part[key] ?? 0), 0);
  return {
    inputTokens: sum("input_tokens") + sum("cache_creation_input_tokens"),
    cachedInputTokens: sum("cache_read_input_tokens"),
    outputTokens: sum("output_tokens"),
  };
}

/** The figures by model come first, since they include side calls such as compaction. */
function finalUsage({ modelUsage, usage, total_cost_usd: usd }: Event): Usage | undefined {
  const models = Object.values(modelUsage ?? {});
  const parts: Tokens[] = models.map((model) => ({
    input_tokens: model.inputTokens,
    cache_creation_input_tokens: model.cacheCreationInputTokens,
    cache_read_input_tokens: model.cacheReadInputTokens,
    output_tokens: model.outputTokens,
  }));
  if (parts.length === 0 && usage) parts.push(usage);
  if (parts.length === 0) return undefined;
  const isPriced = usd !== undefined && models.every((model) => model.costBasis !== "unknown");
  return { ...sumTokens(parts), ...(isPriced && { usd }) };
}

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

/** Reads the output of `claude -p --output-format stream-json`. */
export class ClaudeEvents implements EventReader {
  private started = false;
  private readonly tokens: Tokens[] = [];
  private text = { messageId: undefined as string | undefined, value: "" };
  private attemptedOutput: unknown;
  private apiError: string | undefined;
  private retries: Event[] = [];
  private limit: Event["rate_limit_info"];
  private result: Event | undefined;
  private missingTools: string[] = [];

  /** `tools` are the names of the task's tools. */
  constructor(private readonly call: { tools: string[] }) {}

  read(line: unknown): string[] {
    const event = eventSchema.safeParse(line).data;
    if (event?.type === "assistant") return this.readMessage(event);
    if (event?.type === "system") return this.readNotice(event);
    if (event?.type === "rate_limit_event") this.limit = event.rate_limit_info;
    if (event?.type === "result") this.result = event;
    if (event?.event?.type === "message_start") this.tokens.push({ ...event.event.message?.usage });
    const current = this.tokens.at(-1);
    if (event?.event?.type === "message_delta" && current) {
      Object.assign(current, Object.fromEntries(Object.entries(event.event.usage ?? {}).filter(([, count]) => count)));
    }
    return [];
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
      if (type !== "tool_use" || name === "StructuredOutput" || !isRecord(input)) return [];
      // The tool server reports its own calls.
      if (name?.startsWith(TOOL_PREFIX)) return [];
      return `${name} ${input.command ?? input.file_path ?? input.pattern ?? ""}`;
    });
  }

  usage(): Usage | undefined {
    const running = this.tokens.length > 0 ? sumTokens(this.tokens) : undefined;
    const final = this.result && finalUsage(this.result);
    return final && final.inputTokens + final.outputTokens > 0 ? final : (running ?? final);
  }

  isHopeless(): boolean {
    return this.isRejected() || this.missingTools.length > 0;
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
    if (!result) return unfinished(exit, { started: this.started });
    const text = this.text.value;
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
