import { z } from "zod";
import { lenient, tokenCount } from "../json.js";

const string = lenient(z.string());
const number = lenient(z.number().nonnegative());
const count = lenient(tokenCount);

const tokensSchema = z.object({
  input_tokens: count,
  cache_creation_input_tokens: count,
  cache_read_input_tokens: count,
  output_tokens: count,
});
export type Tokens = Partial<z.infer<typeof tokensSchema>>;

const messageSchema = z.object({
  id: string,
  usage: lenient(tokensSchema),
  content: lenient(z.array(z.object({ type: string, text: string, name: string, input: z.unknown().optional() }))),
});

const modelUsageSchema = z.object({
  inputTokens: count,
  cacheCreationInputTokens: count,
  cacheReadInputTokens: count,
  outputTokens: count,
  costBasis: string,
});

export const eventSchema = z.object({
  type: z.string(),
  subtype: string,
  status: string,
  error: string,
  response: lenient(z.object({ response: lenient(z.object({ text: string })) })),
  tools: lenient(z.array(z.string())),
  message: lenient(messageSchema),
  event: lenient(z.object({ type: string, message: lenient(messageSchema), usage: lenient(tokensSchema) })),
  rate_limit_info: lenient(z.object({ status: string, resetsAt: number })),
  error_status: number,
  retry_delay_ms: number,
  usage_limit: lenient(z.object({ resets_at: number })),
  is_error: lenient(z.boolean()),
  stop_reason: string,
  terminal_reason: string,
  api_error: string,
  api_error_code: string,
  api_error_status: number,
  result: string,
  errors: lenient(z.array(z.string())),
  structured_output: z.unknown().optional(),
  total_cost_usd: number,
  usage: lenient(tokensSchema),
  modelUsage: lenient(z.record(z.string(), modelUsageSchema)),
});
export type Event = z.infer<typeof eventSchema>;
