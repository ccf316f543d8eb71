/** Scripts that put no spaces between words. */
const unspaced = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
const runs = new RegExp(String.raw`((?:(?!\p{P})[${unspaced}])+)|(?:(?![${unspaced}])[\p{L}\p{N}\p{M}_])+`, "gu");

const stopWords = new Set(
  `about after all also and any are been before being both but can could did does each for from had has have her here
  him his how into its just may more most must not now off one only other our out over please shall she should some
  such than that the their them then there these they this those too under very was were what when where which while
  who whom why will with would you your`.split(/\s+/),
);

/**
 * The words of a text that say something about its subject, in lower case. Where a script has no spaces, each pair of
 * characters counts as a word.
 */
export function wordsOf(text: string): Set<string> {
  const words = new Set<string>();
  for (const [run, isUnspaced] of text.normalize("NFKC").toLowerCase().matchAll(runs)) {
    if (isUnspaced) {
      const chars = [...run];
      for (let at = 0; at < Math.max(1, chars.length - 1); at++) words.add(chars.slice(at, at + 2).join(""));
    } else if (!stopWords.has(run) && !/^[a-z]{1,2}$/.test(run)) {
      words.add(run);
    }
  }
  return words;
}
