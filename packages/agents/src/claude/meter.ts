import { totalTokens, type Usage } from "@espalier/tool-context";
import { addUsage } from "../price.js";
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
  /** The sum of the requests before the newest. */
  private earlier: Usage | undefined;
  private newest: Tokens | undefined;
  private final: Usage | undefined;
  private usd: number | undefined;
  private isAnswering = false;
  /** The output of an answer is reported only at its end. */
  private brokeOff = false;

  constructor({ priced }: { priced: boolean }) {
    if (priced) this.usd = 0;
  }

  read(event: Event): void {
    const { type, message, usage } = event.event ?? {};
    if (type === "message_start" || event.type === "result") this.brokeOff ||= this.isAnswering;
    // Claude Code may show nothing of an answer whose connection broke.
    if (event.subtype === "api_retry" && !event.error_status) this.brokeOff = true;
    if (type === "message_start" || type === "message_stop") this.isAnswering = type === "message_start";
    if (type === "message_start") [this.earlier, this.newest] = [this.running(), { ...message?.usage }];
    if (type === "message_delta" && this.newest) {
      Object.assign(this.newest, Object.fromEntries(Object.entries(usage ?? {}).filter(([, count]) => count)));
    }
    if (event.type === "control_response") this.readCost(event.response?.response?.text ?? "");
    if (event.type !== "result") return;
    this.final = finalUsage(event);
    this.isUnpriced ||= Object.values(event.modelUsage ?? {}).some(({ costBasis }) => costBasis === "unknown");
  }

  /** The first line of the answer to `askCost` is such as "Estimated cost: $0.2110". */
  private readCost(text: string): void {
    const [, amount, remark = ""] = /^[^\n$]*cost:\s*\$(\d[\d,]{0,15}(?:\.\d+)?)(.*)/i.exec(text.slice(0, 500)) ?? [];
    if (amount) this.usd = Number(amount.replaceAll(",", ""));
    this.isUnpriced ||= remark.includes("unknown model");
  }

  /** The tokens of the newest request, all of which the next one reads. */
  context(): number {
    return totalTokens(sumTokens([this.newest ?? {}]));
  }

  private running(): Usage | undefined {
    return this.newest && addUsage(this.earlier, sumTokens([this.newest]));
  }

  total(): Usage | undefined {
    const running = this.running();
    // The result may leave out a request that was interrupted.
    const larger = this.final && totalTokens(this.final) >= totalTokens(running) ? this.final : running;
    if (!larger) return undefined;
    const { usd: _, ...counts } = larger;
    const tokens: Usage = this.brokeOff ? { ...counts, incomplete: true } : counts;
    const usd = (totalTokens(this.final) > 0 ? this.final?.usd : undefined) ?? this.usd;
    return usd === undefined || this.isUnpriced ? tokens : { ...tokens, usd };
  }
}
