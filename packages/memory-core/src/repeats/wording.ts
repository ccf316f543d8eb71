// Stores keep hashes of these forms, so a change in how they are made needs a migration that indexes again.

export interface Wording {
  /** Equal for two spellings of one statement. */
  key: string;
  /** Equal for statements that differ only in their numbers and dates. */
  shape: string;
}

const month = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}";
const dayForms = [
  String.raw`\d{4}[-/]\d\d?[-/]\d\d?(?:[t ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:z|[+-]\d\d:\d\d| utc)?)?`,
  String.raw`\d\d?[/.]\d\d?[/.]\d{4}`,
  String.raw`${month} \d\d?,? \d{4}`,
  String.raw`\d\d? ${month},? \d{4}`,
  String.raw`\d{4}年\d\d?月\d\d?日`,
];
const dates = new RegExp(
  String.raw`(?<![\w-])(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?(?:${dayForms.join("|")})`,
  "g",
);
/** What comes before a date that is the point of its sentence, as in "expires on". */
const deadline = /\b(?:until|before|by|after|since|from|to|is|due|(?:[a-z]+[st]s|[a-z]+[nde]s|due|expired?) on)\W*$/;

const choreVerbs =
  "updated|bumped|upgraded|removed|deleted|pruned|checked|scanned|audited|found|fixed|ran|processed|rotated|" +
  "cleaned|merged|closed|formatted|archived|refreshed|passed|finished|completed|succeeded";
const report = new RegExp(String.raw`\b(?:nightly|daily|weekly|${choreVerbs})\b|每[日晚夜天]`);
const amount = String.raw`\d{1,12}(?:[.,]\d{1,6})?`;
/** The numbers that count what a chore did, time it, or name its run. */
const tallies = new RegExp(
  [
    String.raw`(?<=\b(?:${choreVerbs}) (?:all )?)${amount}(?= (?!times)[a-z])`,
    String.raw`(?<![\w.])(?<!\b(?:port|node|python|version|with|on) )${amount}(?= (?:tests?|checks?|files?|packages?|dependencies) (?:were |was )?(?:pass|${choreVerbs})\b)`,
    String.raw`(?<=\btook |\b(?:${choreVerbs})\b[^.]{0,40} in )${amount}(?= ?(?:ms|s|seconds?|minutes?)\b)`,
    String.raw`(?<=\b(?:run|build|job) #|\bnight #?|\bnightly (?:run|build|job) )\d+\b`,
    String.raw`(?<=(?:更新|删除|检查|清理|升级)了 ?)\d+(?= ?个)`,
  ]
    .map((pattern) => `(?=\\d)${pattern}`)
    .join("|"),
  "g",
);
const numbers = /\b(?=[a-f]{0,39}\d)[0-9a-f]{7,40}\b|(?<![a-z_\d])v?\d+(?:[.,:]\d+)*/g;
const pluralAfterNumber = /(?<=№ [a-z]{2,20})(?:ies|s|y)\b/g;

/** `-f` and `-F` are two options. */
const shortOptions = /(?<![\w-])-[a-zA-Z]{1,3}\b/g;
/** The punctuation of prose. That of code stays: `C++`, `a < b`, `!ready`, `git add .`, `--force`. */
const punctuation =
  /(?<=[^\s./]|\S\.)[.,;:!?]+(?=[\s"'`”’)*]|$)|[。、“”‘’「」"`()—–]|(?<![a-z])'|'(?![a-z])|(?<=[^\0-\x7f])[,;:!?]|(?<=\s)-(?=\s)|(?<=[a-z]{2})-(?=[a-z]{2})/g;
const fillers = /^\s*(?:(?:lesson|note that|note|remember to|please) )+|\bthe /g;
const spacesBesideUnspaced = / (?=[\u0e00-\u0eff\u3040-\u9fff])|(?<=[\u0e00-\u0eff\u3040-\u9fff]) /g;

const isAround = (date: string, timestamp: string): boolean =>
  Math.abs(
    Date.parse(
      date
        .replace(/[年月]/g, "/")
        .replace("日", "")
        .toUpperCase(),
    ) - Date.parse(timestamp),
  ) <
  2 * 86_400_000;

/** Takes out the numbers that say only when a chore ran and how much it did. */
function withoutIncidentals(text: string, timestamp: string): string {
  return text
    .replace(dates, (date, at: number) => {
      const isIncidental = !deadline.test(text.slice(Math.max(0, at - 24), at));
      return isIncidental && (report.test(text) || isAround(date, timestamp)) ? "№" : date;
    })
    .replace(tallies, "№");
}

const plain = (text: string): string =>
  text
    .replace(/n['’]t\b/g, " not")
    .replace(punctuation, " ")
    .replace(/\s+/g, " ")
    .replace(fillers, "")
    .replace(spacesBesideUnspaced, "")
    .trim();

/** `timestamp` is when the text was written. */
export function wordingOf(text: string, timestamp: string): Wording {
  const lower = text
    .normalize("NFKC")
    .replace(shortOptions, (option) => option.replace(/[A-Z]/g, "^$&"))
    .toLowerCase();
  if (!/\d/.test(lower)) {
    const key = plain(lower);
    return { key, shape: key };
  }
  const key = plain(withoutIncidentals(lower, timestamp)).replace(pluralAfterNumber, "");
  return { key, shape: key.replace(dates, "№").replace(numbers, "№").replace(pluralAfterNumber, "") };
}

export const numbersIn = (text: string): string[] => text.toLowerCase().match(numbers) ?? [];

/** Whether a wording chooses a value, so that each of its numbers is a statement of its own. */
export const isSetting = ({ key }: Wording): boolean =>
  /^(?:always |never |do not )?(?:use|set|pin|keep|limit)\b|\b(?:port|error|status|code|must|should)\b|端口/.test(key);
