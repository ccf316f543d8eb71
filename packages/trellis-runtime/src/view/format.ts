// How the command, the page and the reports write numbers.

import { totalTokens } from "@espalier/tool-context";
import type { Spend } from "../journal/events.js";

/** Such as `340ms`, `4.2s`, `37s`, `3m 5s` or `2h 10m`. */
export function duration(ms: number): string {
  if (ms < 999.5) return `${Math.round(Math.max(ms, 0))}ms`;
  if (ms < 9950) return `${(ms / 1000).toFixed(1)}s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${seconds}s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes}m ${seconds % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** Such as `12,400`. */
export function whole(amount: number): string {
  return Math.round(amount).toLocaleString("en");
}

/** Such as `950`, `12.4k` or `1.2M`. */
export function compact(amount: number): string {
  if (amount < 999.5) return String(Math.round(amount));
  return amount < 999_950 ? `${(amount / 1000).toFixed(1)}k` : `${(amount / 1e6).toFixed(1)}M`;
}

/** Such as `1 file` or `1,200 files`. */
export function count(amount: number, noun: string, plural = `${noun}s`): string {
  return `${whole(amount)} ${amount === 1 ? noun : plural}`;
}

/** Such as `$1.50`. An amount below ten cents keeps more digits, so that two cheap calls can be told apart. */
export function dollars(usd: number): string {
  const maximumFractionDigits = usd >= 0.1 ? 2 : usd >= 0.0001 ? 4 : 6;
  return `$${usd.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits })}`;
}

/** Empty when no call had a price. A `+` marks a sum that leaves out unpriced calls, or what was not reported. */
export function cost({ usd, unpricedCalls, incompleteCalls }: Spend): string {
  return usd === 0 ? "" : `${dollars(usd)}${unpricedCalls > 0 || incompleteCalls ? "+" : ""}`;
}

/** Such as `12.4k tokens, $0.31`. Empty when nothing was reported. */
export function briefSpend(spend: Spend): string {
  const tokens = totalTokens(spend);
  return [tokens > 0 && `${compact(tokens)}${spend.incompleteCalls ? "+" : ""} tokens`, cost(spend)]
    .filter(Boolean)
    .join(", ");
}
