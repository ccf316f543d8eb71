// What a secret looks like when its value is not known. Every pattern takes time in proportion to the text, and matches
// only characters that a secret can have, so that no code can be hidden from a reader by dressing it as a secret.

/** The last group of `pattern` is the secret, and it ends the match. `holds` can turn a match down. */
export interface Shape {
  pattern: RegExp;
  /** A text without this has no match. It is much quicker to look for. */
  hint?: RegExp;
  holds?(secret: string): boolean;
}

/** A word in one case or in camel case, with at most a version's digits after it, or a number. */
const WORD =
  /^(([a-z]{1,20}|[A-Z]{1,20})\d{0,4}|([A-Z]?[a-z]{2,20}\d{0,4})([A-Z]{1,4}[a-z]{2,20}\d{0,4})*[A-Z]{0,4}|\d{0,10})$/;

const isWords = (text: string): boolean => text.split(/[_./=-]/).every((part) => WORD.test(part));
const isRandom = (text: string): boolean =>
  text.split(/[_.-]/).some((part) => part.length >= 16 && /\d/.test(part) && !isWords(part));
const isPlaceholder = (text: string): boolean =>
  /^[$%*]|^(x+|\.+|(your|my)[\w-]*|pass(word)?|secret|token)$/i.test(text);

/** Any of these at the start of a word, which may follow an escape such as `\n`, `%20` or a colour code. */
function startingWord(...patterns: RegExp[]): Shape {
  const start = String.raw`(?<=^|[^A-Za-z\d]|\\[nrt]|%[\dA-F]{2}|\[[\d;]{0,12}m)`;
  const any = patterns.map(({ source }) => source).join("|");
  return { pattern: new RegExp(`${start}(${any})`, "g"), hint: new RegExp(any) };
}

/** The prefixes that services give their tokens so that they can be recognised. */
const tokens = [
  /gh[pousr]_[A-Za-z\d]{20,1000}|github_pat_\w{30,1000}/, // GitHub
  /gl(?:pat|dt|rt|ptt)-[\w-]{20,1000}/, // GitLab
  /sk-(?:ant|proj|svcacct|admin|or|live|test)-[\w-]{20,1000}|sk-[A-Za-z\d]{20,1000}/, // Anthropic, OpenAI and their like
  /(?:gsk_|xai-|hf_|r8_|pplx-)[A-Za-z\d]{30,1000}/, // Groq, xAI, Hugging Face, Replicate, Perplexity
  /[sr]k_(?:live|test)_[A-Za-z\d]{16,1000}|whsec_[A-Za-z\d+/=]{24,1000}/, // Stripe
  /(?:xox[abeoprs]|xapp)-[A-Za-z\d-]{20,1000}/, // Slack
  /AIza[\w-]{30,1000}|GOCSPX-[\w-]{24,1000}|ya29\.[\w-]{30,1000}/, // Google
  /npm_[A-Za-z\d]{30,1000}|pypi-AgE[\w-]{30,1000}|dckr_pat_[\w-]{24,1000}/, // Registries
  /SG\.[\w-]{16,32}\.[\w-]{32,1000}/, // SendGrid
  /(?:shp(?:at|ca|pa|ss)_|lin_api_|ntn_|do[opr]_v1_|sbp_)[A-Za-z\d]{32,1000}/, // Shopify, Linear, Notion, DigitalOcean, Supabase
  /hv[sbr]\.[\w-]{60,1000}|glsa_\w{40,1000}|dapi[a-f\d]{32}|AGE-SECRET-KEY-1[A-Z\d]{50,1000}/, // Vault, Grafana, Databricks, age
];

/** What separates the lines of a key: a line end or its escape, then any indentation, quotes or marks of a diff. */
const lineBreak = String.raw`(?:[\s"',>#*-]|\+(?=\s)|\\[rn]){1,80}`;
const keyLine = String.raw`(?:[A-Za-z\d+/]{16,4000}={0,2}|Proc-Type: 4,ENCRYPTED|DEK-Info: [\w,-]{1,80})`;
const keyEnd = `(?:${lineBreak}[A-Za-z\\d+/=]{1,16}){0,2}?${lineBreak}END [A-Z ]{1,50}-----`;

/** Text of these shapes is a secret wherever it stands, in code too. */
export const unmistakableShapes: readonly Shape[] = [
  {
    ...startingWord(...tokens),
    holds: (token) => /^sk-ant-[a-z]{3}\d\d-/.test(token) || !isWords(token),
  },
  startingWord(/A[KS]IA[A-Z\d]{16}\b/),
  {
    ...startingWord(/eyJ[\w-]{8,8000}(?:\.[\w-]{8,8000}){0,4}/),
    holds: (token) => token.split(".").length >= 3,
  },
  {
    pattern: new RegExp(
      `(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?:${lineBreak}${keyLine}){1,400}(?:${keyEnd})?)`,
      "g",
    ),
  },
  { pattern: /hooks\.slack\.com\/services\/(T\w{1,40}\/B\w{1,40}\/\w{16,1000})/g },
  {
    pattern: /:\/\/[\w.%+~-]{0,100}:([\w.%+~!$&*=^#@-]{6,200})(?=@)/g,
    holds: (password) => !isPlaceholder(password) && (password.length >= 13 || /\d/.test(password)),
  },
  {
    pattern: /(?:Bearer|Authorization["']?: ?["']?(?:Basic|token)) {1,4}([\w.~+/=-]{16,1000})/gi,
    holds: (token) => isRandom(token) || (token.endsWith("=") && !isWords(token)),
  },
  {
    pattern:
      /(?:passw(?:or)?d|passphrase|secret|token|(?:api|access|private|secret)[_ -]?key)(?:\\?["'])? ?[:=] ?(?:\\?["'])?([\w.~+/=-]{16,1000})/gi,
    holds: isRandom,
  },
];

const isLiteral = (value: string): boolean =>
  !isPlaceholder(value.replace(/["']/g, "")) && !/^["']?[<{[(-]|process\.env|os\.environ/.test(value);

/** Values that only their label gives away. In code these are mostly examples, so only prose is searched for them. */
export const labelledShapes: readonly Shape[] = [
  { pattern: /:\/\/[^\s:/@]{0,100}:([^\s/]{1,200})(?=@)/g, holds: isLiteral },
  { pattern: /--(?:password|token|api-key|secret)[= ](\S{4,1000})/gi, holds: isLiteral },
  { pattern: /(?:PASSWORD|PASSWD|PASSPHRASE|SECRET|API_KEY)=([^\s"']{4,1000})/g, holds: isLiteral },
  {
    pattern: /(?:passw(?:or)?d|passphrase|secret|api[_ -]?key)["']? ?[:=] ?("[^"\n$]{4,200}"|'[^'\n$]{4,200}')/gi,
    holds: isLiteral,
  },
  {
    pattern:
      /(?:(?:passw(?:or)?d|passphrase)(?: is)?|secret|TOKEN|api[_ -]?key)(?: ?[:=] ?|(?<= is) )([^\s"'`,;()[]{6,200})(?![\w([])/gi,
    holds: (value) => isLiteral(value) && /[\d@!#%]/.test(value) && !/^\d+\.?$/.test(value),
  },
];
