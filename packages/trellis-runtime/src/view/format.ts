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

/** Writes an amount of US dollars. */
export type Money = (usd: number) => string;

function withDigits(digits: number): Money {
  const write: Money = (usd) =>
    `$${usd.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
  const least = 10 ** -digits;
  return (usd) => (usd > 0 && usd < least / 2 ? `<${write(least)}` : write(usd));
}

/** Such as `$1.50` or `$0.06`. An amount that would round to nothing is `<$0.01`. */
export const dollars: Money = withDigits(2);

/**
 * One format for amounts that stand together and must be told apart, such as a spend and its limit or the costs in a
 * report. It has two, four or six decimals: the fewest at which each of these amounts is exact or keeps two digits.
 */
export function dollarsFor(amounts: readonly (number | null | undefined)[]): Money {
  const suffices = (digits: number): boolean =>
    amounts.every((usd) => {
      const units = (usd ?? 0) * 10 ** digits;
      return units >= 10 || Math.abs(units - Math.round(units)) < 1e-9;
    });
  return withDigits([2, 4].find(suffices) ?? 6);
}

/** Empty when no call had a price. A `+` marks a sum that leaves out unpriced calls, or what was not reported. */
export function cost({ usd, unpricedCalls, incompleteCalls }: Spend, money = dollars): string {
  return usd === 0 ? "" : `${money(usd)}${unpricedCalls > 0 || incompleteCalls ? "+" : ""}`;
}

/** Such as `12.4k tokens, $0.31`. Empty when nothing was reported. */
export function briefSpend(spend: Spend): string {
  const tokens = totalTokens(spend);
  return [tokens > 0 && `${compact(tokens)}${spend.incompleteCalls ? "+" : ""} tokens`, cost(spend)]
    .filter(Boolean)
    .join(", ");
}
