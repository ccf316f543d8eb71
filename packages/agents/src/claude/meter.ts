import type { Usage } from "@espalier/tool-context";
import { tokensOf } from "../budget.js";
import type { Event, Tokens } from "./event-schema.js";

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

/** The usage of one call. Tokens are counted from the stream, and the cost is what Claude Code last said it was. */
export class ClaudeMeter {
  /** True once Claude Code has said that it does not know the model's price. */
  isUnpriced = false;
  private readonly requests: Tokens[] = [];
  private final: Usage | undefined;
  private usd: number | undefined;

  constructor({ priced }: { priced: boolean }) {
    if (priced) this.usd = 0;
  }

  read(event: Event): void {
    const { type, message, usage } = event.event ?? {};
    if (type === "message_start") this.requests.push({ ...message?.usage });
    const current = this.requests.at(-1);
    if (type === "message_delta" && current) {
      Object.assign(current, Object.fromEntries(Object.entries(usage ?? {}).filter(([, count]) => count)));
    }
    if (event.type === "control_response") this.readCost(event.response?.response?.text ?? "");
    if (event.type !== "result") return;
    this.final = finalUsage(event);
    this.isUnpriced ||= Object.values(event.modelUsage ?? {}).some(({ costBasis }) => costBasis === "unknown");
  }

  /** The first line of the answer to `askCost` is such as "Estimated cost: $0.2110". */
  private readCost(text: string): void {
    const [, amount, remark = ""] = /^[^\n$]*cost:\s*\$([\d,]+\.?\d*)(.*)/i.exec(text) ?? [];
    if (amount) this.usd = Number(amount.replaceAll(",", ""));
    this.isUnpriced ||= remark.includes("unknown model");
  }

  /** The tokens of the newest request, all of which the next one reads. */
  context(): number {
    return tokensOf(sumTokens(this.requests.slice(-1)));
  }

  total(): Usage | undefined {
    const running = this.requests.length > 0 ? sumTokens(this.requests) : undefined;
    // The result may leave out a request that was interrupted.
    const larger = this.final && tokensOf(this.final) >= tokensOf(running) ? this.final : running;
    if (!larger) return undefined;
    const { usd: _, ...tokens } = larger;
    const usd = (tokensOf(this.final) > 0 ? this.final?.usd : undefined) ?? this.usd;
    return usd === undefined || this.isUnpriced ? tokens : { ...tokens, usd };
  }
}
