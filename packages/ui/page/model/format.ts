import type { Spend } from "@espalier/trellis-runtime";

const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const dollars = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumFractionDigits: 4 });
const cents = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const moment = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  hourCycle: "h23",
});
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

export const compact = (amount: number): string => short.format(amount);
export const usd = (amount: number): string => (amount < 0.01 ? dollars : cents).format(amount);
export const dateTime = (at: number | string): string => moment.format(new Date(at));
export const timeOfDay = (at: number): string => clock.format(at);
export const spaced = (code: string): string => code.replaceAll("_", " ");
export const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
export const joined = (...parts: (string | false | undefined)[]): string => parts.filter(Boolean).join(" · ");

export function counted(amount: number, noun: string, plural = `${noun}s`): string {
  return `${amount.toLocaleString("en")} ${amount === 1 ? noun : plural}`;
}

export function span(ms: number): string {
  if (ms < 999.5) return `${Math.round(Math.max(ms, 0))} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

export const tokensOf = (spend: Spend): number => spend.inputTokens + spend.cachedInputTokens + spend.outputTokens;

/** Empty when nothing was reported. A `+` marks a price that leaves unpriced calls out. */
export function spendWords(spend: Spend): string {
  return joined(
    spend.usd > 0 && `${usd(spend.usd)}${spend.unpricedCalls > 0 ? "+" : ""}`,
    tokensOf(spend) > 0 && `${compact(tokensOf(spend))} tokens`,
  );
}
