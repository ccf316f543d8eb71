export interface Wording {
  /** Equal for two spellings of one statement. Every number, name and negation is in it, in its order. */
  key: string;
  /** Equal for statements that differ only in their numbers and dates. */
  shape: string;
}

const month = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}";
const weekday = "(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day )?";
const dates = new RegExp(
  String.raw`(?<![a-z])${weekday}(?:${month} № №|№ ${month} №|№[-/]№[-/]№(?:t[\d:.№]+z?)?)`,
  "g",
);
const numbers = /\b(?=[a-f]{0,39}\d)[0-9a-f]{7,40}\b|(?<![a-z_\d])v?\d+(?:[.,:]\d+)*/g;
const pluralAfterNumber = /(?<=№ [a-z]{2,20})(?:ies|s|y)\b/g;

/** `-f` and `-F` are two options. */
const shortOptions = /(?<![\w-])-[a-zA-Z]{1,3}\b/g;
/** The capitals of a name in code: `userID`, `NODE_ENV`, `Button.tsx`, or a word after a backtick. */
const capitalsOfNames = /[A-Z](?:(?<=[a-z`_/][A-Z]{1,40}|[a-z]\.[A-Z])|(?=[a-z]{1,40}[A-Z]|\w{0,40}[_./][A-Za-z]))/g;
/** Brackets that make a call, or that group the terms of an operator. */
const bracketsOfCode = /\((|[^()]{1,80} [-+*/|&<>=]{1,3} [^()]{1,80})\)/g;
/** "Before a release, run X" is "Run X before a release". */
const leadingClause = /^((?:before|after|when|whenever|if|in|on|for) [^,]{1,80}), ([^,]+)$/;
/** The punctuation of prose. That of code stays: `C++`, `a < b`, `!ready`, `git add .`, `--force`. */
const punctuation =
  /[.,;:!]{1,4}(?=[\s"'`”’)*]|$)(?<=(?:[^\s./]|\S\.)[.,;:!]{1,4})|[。、“”‘’「」"`()—–]|'(?:(?<![a-z]')|(?![a-z]))|[,;:!](?<=[^\0-\x7f].)|-(?<=\s-)(?=\s)|\*\*(?=[a-z]{2})(?<!\S\*\*)|\*\*(?!\S)(?<=[a-z.]\*\*)/g;
const openers =
  /^(?:(?:[-*]|lesson:|note:|note that|important:|remember:|remember(?: to| that)?|(?:make|be) sure to|please|always|you (?:must|should|need to|have to)(?! not| never)) )+|^请/;
const articles = /(?<!\S)(?:the|an?) (?=\S)/g;
const spacesBesideUnspaced = / (?=[\u0e00-\u0eff\u3040-\u9fff])|(?<=[\u0e00-\u0eff\u3040-\u9fff]) /g;

/** Marks the capitals that carry meaning, so that they outlast a change to lower case. */
export const markCapitals = (text: string): string =>
  text
    .replace(capitalsOfNames, "^$&")
    .replace(shortOptions, (option) => option.replace(/[A-Z]/g, "^$&"))
    // A capital A inside a sentence is a name.
    .replace(/ A\b(?<=[^\s.!?:-] A)/g, " ^A");

/** Equal for two spellings of one statement, and for no two statements that differ in a word of substance. */
export function statementKey(text: string): string {
  const key = markCapitals(text.normalize("NFKC"))
    .toLowerCase()
    .replace(/\s+/g, " ")
    .trim()
    .replace(openers, "")
    .replace(leadingClause, "$2 $1")
    .replace(openers, "")
    .replace(/n['’]t\b/g, " not")
    .replace(bracketsOfCode, "⟨$1⟩")
    .replace(punctuation, " ")
    .replace(articles, "")
    .replace(/ {2,}/g, " ")
    .replace(spacesBesideUnspaced, "")
    .trim();
  return key || text.trim();
}

export function wordingOf(text: string): Wording {
  const key = statementKey(text);
  if (!/\d/.test(key)) return { key, shape: key };
  return { key, shape: key.replace(numbers, "№").replace(dates, "№").replace(pluralAfterNumber, "") };
}

export const numbersIn = (text: string): string[] => text.toLowerCase().match(numbers) ?? [];

const past =
  /\b(?:[a-z]{2,}[a-df-z]ed|ran|took|found|built|wrote|was|were|nightly|daily|weekly)\b|了|ました|每[日晚夜天]|毎[日晩]|แล้ว/;
const lasting =
  /\b(?:is|are|has|must|should|never|not|use|uses|needs?|requires?|means|port|error|status|code)\b|必须|需要|不要|端口|必要|ต้อง/;

/** Whether a statement says how things are or must be, so that each of its numbers is a fact of its own. */
export const isRule = ({ key }: Wording): boolean => lasting.test(key);

/** Whether a statement only tells what was done on one occasion. */
export const isReport = (wording: Wording): boolean => past.test(wording.key) && !isRule(wording);
