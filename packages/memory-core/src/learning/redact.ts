const mark = "[redacted]";

/** Each match is replaced whole, but for a first group, which is kept. */
const patterns: RegExp[] = [
  /()-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----[\s\S]*?(?:-----END [A-Z ]{1,50}-----|$)/g,
  /()\b(?:sk|rk|pk)[-_](?=[\w-]{0,80}\d)[\w-]{16,}/g,
  /()\b(?:gh[pousr]_|github_pat_|glpat-|npm_(?!config_|package_|lifecycle_)|hf_|pypi-|xox[abeoprs]-|xai-|gsk_|AIza|ya29\.|SG\.|whsec_)[\w.-]{16,}/g,
  /()\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/g,
  /()\beyJ[\w-]{8,2000}\.[\w-]{8,8000}\.[\w-]*/g,
  /(hooks\.slack\.com\/services\/)[\w/]+/g,
  /(:\/\/[^\s:/@]{0,100}:)[^\s/]{1,200}(?=@)/g,
  /(\b(?:Bearer|Authorization["']?: ?["']?(?:Basic|token)) +)(?=[a-z]*[A-Z\d=._-])[\w.~+/=-]{12,}/g,
  /(--(?:password|token|api-key|secret)[= ])(?![$<-])\S{4,}/gi,
  // A value that is a variable, a placeholder or a plain lower-case word is prose or code, not a credential.
  /((?:passw(?:or)?d|passphrase|secret|token|(?:api|access|private|secret)[_ -]?key)["']? ?[:=] ?)(?![$<{[]|process\.env|os\.environ)(?:"[^"\n$]{4,200}"|'[^'\n$]{4,200}'|(?=[^\s"',;]{0,200}[\d+/=@!#%])[^\s"',;]{6,})/gi,
  /((?:PASSWORD|PASSWD|SECRET|TOKEN|_KEY)=)(?![$<{["'])\S{4,}/g,
  /(\b(?:password|passphrase) is:? )(?=\S{0,200}[\d@!#%])\S{6,}/gi,
];

/** Removes what looks like a credential, and each of the `known` ones. It goes by shape, so it can miss one. */
export function redact(text: string, known: readonly string[] = []): string {
  // The longest goes first, since removing a secret that is a part of it would leave its rest.
  const withoutKnown = known
    .filter((secret) => secret.length >= 8)
    .sort((one, other) => other.length - one.length)
    .reduce((rest, secret) => rest.replaceAll(secret, mark), text);
  return patterns.reduce((rest, pattern) => rest.replace(pattern, `$1${mark}`), withoutKnown);
}
