import { hasSecretName, hasSecretValue } from "../sandbox/secrets.js";

/** A shorter value turns up in ordinary text by chance. */
const SHORTEST = 8;
/** A password that is made of words, such as "postgres" or "test-secret", is distinctive from this length on. */
const SHORTEST_PHRASE = 13;

/** Names that end in one of these hold the credential itself, whatever it looks like. */
const CREDENTIAL_NAME =
  /(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|(?<![A-Z])(PASS|PWD)|(API|ACCESS|PRIVATE|SECRET|SIGNING|ENCRYPTION|MASTER|LICENSE|AUTH|APP|DEPLOY)[_.-]?KEY)$/i;
/** Names that mention a key or a token, but hold something about it or something that is published. */
const DESCRIPTIVE_NAME =
  /(?<![A-Z])(PUBLIC|PUBLISHABLE)(?![A-Z])|(CACHE|SORT|PRIMARY|PARTITION|OBJECT|IDEMPOTENCY)[_.-]?KEY$|[_.-](ID|FILE|PATH|DIR|NAME|MODE|TYPE|SOCK|SHA|HASH)$/i;

const PATH = /^(~|\.{1,2})\/|^\/[A-Za-z][a-z\d._-]*(\/|$)|^[A-Z]:\\/;
const URL_START = /^[a-z][a-z\d+.:-]{0,30}:\/\//i;
const PLACEHOLDER = /^(<.*>|\$\{.*\}|\$\(.*\)|\$[A-Z_]+|\{\{.*\}\}|your[_ -].*|(change|replace)[_ -]?(me|this)\b.*)$/i;
/** A word in one case or in camel case, with at most a version's digits after it, or a short number. */
const WORD = /^(([a-z]{1,20}|[A-Z]{1,20}|[A-Z]?[a-z]{2,20}([A-Z][a-z]{2,20})*)\d{0,3}|\d{0,10})$/;

const URL_LOGIN = /:\/\/([^\s/@:]*)(?::([^\s/]+))?@/g;
const PARAMETER = /(?:^|[?&;\s])(?:password|pwd|(?:access_)?token|api_?key|secret|sig|AccountKey)=([^\s&;]+)/gi;
const PRIVATE_KEY = /-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----([\s\S]*?)(?:-----END|$)/g;

/**
 * The secrets in one setting that are distinctive enough to be recognised wherever they turn up: the value, or parts of
 * it such as the password of a URL. An ordinary value has none, whatever the setting is called.
 */
export function secretsOfSetting(name: string, setting: string): string[] {
  const value = setting.trim();
  if (value.length < SHORTEST) return [];
  const keyLines = privateKeyLines(value);
  if (keyLines.length > 0 || value.includes("-----BEGIN ")) return keyLines;
  const embedded = embeddedSecrets(value);
  if (DESCRIPTIVE_NAME.test(name) || PATH.test(value)) return embedded;
  const named = hasSecretName(name) || CREDENTIAL_NAME.test(name);
  // The address of a webhook is its own credential, which is one of the parts of its path.
  if (URL_START.test(value)) return named ? [...embedded, ...value.split(/[/?&=@:]/).filter(looksRandom)] : embedded;
  // A header such as "Authorization: Bearer …" is often repeated without its first words.
  const parts = named ? value.split(/[\s,;"']+|=(?=[^=])/).filter(looksRandom) : [];
  const whole = CREDENTIAL_NAME.test(name)
    ? isPassword(value)
    : (named || (embedded.length === 0 && hasSecretValue(value))) && isPassword(value) && !isWords(value);
  return [...(whole ? [value] : []), ...parts, ...embedded];
}

/** Whether `value` is one long run of letters and digits that no person chose. */
export function looksRandom(value: string): boolean {
  if (!/^[\w+/=.~-]{16,}$/.test(value) || PATH.test(value) || !isPassword(value)) return false;
  return value.split(/[_.-]/).some((part) => part.length >= 12 && /\d/.test(part) && !isWords(part));
}

/** The long lines of each private key in `text`. Each is a secret of its own, so indenting a key does not hide it. */
export function privateKeyLines(text: string): string[] {
  return [...text.matchAll(PRIVATE_KEY)].flatMap(([, body = ""]) =>
    body.split(/\s+|\\[rn]/).filter((line) => /^[A-Za-z\d+/=]{24,}$/.test(line)),
  );
}

/** The passwords and tokens inside the URLs and connection strings in `text`. */
export function embeddedSecrets(text: string): string[] {
  const logins = [...text.matchAll(URL_LOGIN)].flatMap(([, user = "", password]) => [
    ...(looksRandom(user) ? [user] : []),
    ...(password === undefined ? [] : [password]),
  ]);
  const parameters = [...text.matchAll(PARAMETER)].map(([, value = ""]) => value);
  return [...logins, ...parameters].flatMap((value) => [value, decoded(value)]).filter(isPassword);
}

export function isPassword(value: string): boolean {
  if (value.length < SHORTEST || PLACEHOLDER.test(value) || /x{6}|\*{4}/i.test(value)) return false;
  return value.length >= SHORTEST_PHRASE || !/^([A-Za-z][a-z_ .-]*|[A-Z_]+|\d+)$/.test(value);
}

function isWords(value: string): boolean {
  return value.split(/[\s_.,:;/=@-]/).every((part) => WORD.test(part));
}

function decoded(value: string): string {
  try {
    return decodeURIComponent(value);
  } catch {
    return value;
  }
}
