import { shellLine } from "../display/format.js";

const takesValue = new Set([
  "--prompt",
  "--input",
  "--max-concurrency",
  "--check",
  "--run-id",
  "--uncommitted",
  "--max-usd",
  "--max-tokens",
  "--max-minutes",
]);

/** The command as it was typed, with these options replaced or added. */
export function correctedCommand(argv: readonly string[], options: Record<string, string>): string {
  const kept: string[] = [];
  for (let at = 0; at < argv.length; at++) {
    const word = argv[at] as string;
    const words = takesValue.has(word) ? argv.slice(at, ++at + 1) : [word];
    if (!Object.hasOwn(options, word.split("=", 1)[0] as string)) kept.push(...words);
  }
  return shellLine(["espalier", ...kept, ...Object.entries(options).flat()]);
}
