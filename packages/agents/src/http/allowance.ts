import type { CallBudget } from "@espalier/tool-context";
import { type Price, ratesOf } from "../price.js";

/** What a call has left, with the price that turns tokens into USD. */
export interface Funds extends Required<CallBudget> {
  price: Price | undefined;
}

/** What a provider adds to a conversation, such as its instructions for tools. */
const PREAMBLE_TOKENS = 1000;
/** Covers the framing of one step's messages, and the line that asks for the answer. */
const FRAMING_TOKENS = 200;
/** An answer may count as more tokens when it is read back than when it was written. */
const REREAD_FACTOR = 1.25;
/** The output that is held back for the final answer. */
const ANSWER_TOKENS = 2000;
/** With less output than these, a request would be paid for and then cut off. */
const LEAST_WORK_TOKENS = 500;
const LEAST_ANSWER_TOKENS = 50;

/** No token is shorter than a byte, so this bounds the tokens of any text. */
export const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

/** An upper bound on the input of a request, from its content alone. */
export const boundOfContent = (content: unknown): number => PREAMBLE_TOKENS + bytesOf(content);

/** An upper bound on the input of the request that follows one of this size, before any tool's result is added. */
export const boundAfter = ({ input, output }: { input: number; output: number }): number =>
  input + Math.ceil(output * REREAD_FACTOR) + FRAMING_TOKENS;

interface Tokens {
  input: number;
  output: number;
}

interface Purchase {
  fixed: Tokens;
  each: Tokens;
  /** The input of its largest request, before any of `each`. */
  largest: number;
}

/** How many times `each` can be paid for after `fixed`. Input has its dearest rate, since a cache may miss. */
function affordable({ tokens, usd, price }: Funds, { fixed, each, largest }: Purchase): number {
  const byTokens = (tokens - fixed.input - fixed.output) / (each.input + each.output);
  if (!price) return Math.floor(byTokens);
  const timesAt = (size: number): number => {
    const rates = ratesOf(price, size);
    const inputRate = Math.max(rates.input, rates.cacheWrite, rates.cachedInput);
    const cost = ({ input, output }: Tokens): number => input * inputRate + output * rates.output;
    const spare = usd * 1e6 - cost(fixed);
    return spare < 0 ? -1 : cost(each) === 0 ? Infinity : spare / cost(each);
  };
  // Either every request stays short, or all are paid for as long ones.
  const headroom = (price.long?.above ?? Infinity) - largest;
  const whileShort = headroom < 0 ? -1 : Math.min(timesAt(largest), each.input > 0 ? headroom / each.input : Infinity);
  return Math.floor(Math.min(byTokens, Math.max(whileShort, timesAt(Infinity))));
}

/** The most output for a request that may call tools, so that an answer can still follow it. Undefined if too little. */
export function workAllowance(funds: Funds, input: number): number | undefined {
  const largest = boundAfter({ input, output: 0 }) + 1;
  const fixed = { input: input + largest, output: ANSWER_TOKENS };
  const output = affordable(funds, { fixed, each: { input: REREAD_FACTOR, output: 1 }, largest });
  return output >= LEAST_WORK_TOKENS ? output : undefined;
}

/** The most output for the last request of a call. Undefined if too little. */
export function answerAllowance(funds: Funds, input: number): number | undefined {
  const output = affordable(funds, { fixed: { input, output: 0 }, each: { input: 0, output: 1 }, largest: input });
  return output >= LEAST_ANSWER_TOKENS ? output : undefined;
}

/** How many bytes of tool results can join `input` and still leave enough for the answer. */
export const roomForResults = (funds: Funds, input: number): number =>
  Math.max(
    0,
    affordable(funds, { fixed: { input, output: ANSWER_TOKENS }, each: { input: 1, output: 0 }, largest: input }),
  );

const CUT_NOTE = "\n[cut: the budget is nearly spent]";

/** Shortens the longest texts until all fit in `room` bytes. A text that was cut says so, beyond that room. */
export function fitTexts(texts: readonly string[], room: number): string[] {
  const sizes = texts.map((text) => Buffer.byteLength(text)).sort((a, b) => a - b);
  let [left, share] = [room, Infinity];
  for (const [index, size] of sizes.entries()) {
    const even = Math.floor(left / (sizes.length - index));
    if (size > even) {
      share = even;
      break;
    }
    left -= size;
  }
  // A decoder in a stream holds back the character that the cut split.
  const start = (text: string): string =>
    new TextDecoder().decode(Buffer.from(text).subarray(0, share), { stream: true });
  return texts.map((text) => (Buffer.byteLength(text) > share ? start(text) + CUT_NOTE : text));
}
