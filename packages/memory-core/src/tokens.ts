export interface Tokenizer {
  /** In o200k tokens. */
  count(text: string): number;
  /** The longest start of the text that is within `maxTokens`. */
  truncate(text: string, maxTokens: number): string;
}

/** The cost of encoding one unbroken run grows with its square, so a run longer than this is counted in pieces. */
const longRun = /\S{2000}|\s{2000}/gu;
/** No o200k token is longer. */
const maxTokenLength = 128;

let loading: Promise<Tokenizer> | undefined;

async function load(): Promise<Tokenizer> {
  const { countTokens } = await import("gpt-tokenizer/encoding/o200k_base");
  // Text such as <|endoftext|> is only text here.
  const options = { disallowedSpecial: new Set<string>() };
  const count = (text: string): number => {
    const cuts = [0, ...Array.from(text.matchAll(longRun), (run) => run.index + run[0].length)];
    return cuts.reduce((sum, from, index) => sum + countTokens(text.slice(from, cuts[index + 1]), options), 0);
  };
  const truncate = (text: string, maxTokens: number): string => {
    const chars = [...text.slice(0, Math.max(0, maxTokens) * maxTokenLength)];
    let [fits, tooLong] = [0, chars.length + 1];
    for (let size = Math.min(chars.length, maxTokens * 8); fits + 1 < tooLong; size = (fits + tooLong) >> 1) {
      if (count(chars.slice(0, size).join("")) <= maxTokens) fits = size;
      else tooLong = size;
    }
    return chars.slice(0, fits).join("");
  };
  return { count, truncate };
}

/** The vocabulary loads on the first call. */
export function loadTokenizer(): Promise<Tokenizer> {
  loading ??= load();
  return loading;
}
