// Decides which untracked files stay out of a snapshot.

import { readFileSync } from "node:fs";
import { lstatIfPresent } from "../files.js";
import { type BytePath, nameOf, onDisk, toText } from "../paths.js";
import { hasSecretValue } from "../sandbox/secrets.js";
import { looksRandom, privateKeyLines } from "../secrets/distinctive.js";
import { secretValuesIn } from "../secrets/values.js";
import type { LeftOutFile } from "../types.js";

export const LARGEST_UNTRACKED_BYTES = 25e6;
/** Files of settings and keys are small, so a larger file is judged by its name alone. */
export const LARGEST_SETTINGS_BYTES = 1e6;

const TEMPLATE = /(^|[._-])(example|sample|template|tmpl|tpl|dist|defaults?|schema)($|[._-])/i;
const SOURCE = /\.([cm]?[jt]sx?|py|rb|go|rs|java|kt|cs|php|swift|c|h|cpp|exs?|html)$/i;
const DOCUMENT = /\.mdx?$/i;
const DOTENV = /^\.env($|[._~-])|\.env$|^\.dev\.vars$/i;
const SECRET_NAMES = [
  DOTENV,
  /^(id_(rsa|dsa|ecdsa|ed25519)(_sk)?|[._]netrc|\.pgpass|\.git-credentials|\.htpasswd|\.pypirc|\.vault-token)$/,
  /\.(key|p12|pfx|jks|keystore|ppk|kdbx|tfstate|tfstate\.backup)$/i,
  /^\.?(secrets?|credentials)([._-][\w.-]+)?\.(json|ya?ml|toml|ini|txt|properties|tfvars|csv)$/i,
  /^\.?(secrets?|credentials)$|^client_secret.*\.json$/i,
];
/** Settings that hold a secret in some projects and none in others. */
const SETTINGS = /^\.(npmrc|yarnrc(\.yml)?|envrc|my\.cnf|s3cfg|boto)$|^(auth\.json|kubeconfig)$|\.tfvars$/i;

export const isDotenv = (path: BytePath): boolean => DOTENV.test(nameOf(path));

export const isSourceFile = (path: BytePath): boolean => SOURCE.test(path);

function hasSecretFileName(path: BytePath): boolean {
  const name = nameOf(path);
  const matches = (pattern: RegExp): boolean => pattern.test(name);
  return SECRET_NAMES.some(matches) && ![TEMPLATE, SOURCE, DOCUMENT].some(matches);
}

/** Whether a file's name makes it worth reading in a search for secrets. */
export function mayBeSecret(path: BytePath): boolean {
  return hasSecretFileName(path) || SETTINGS.test(nameOf(path)) || /\.pem$|(^|\/)(secrets?|keys?)\/[^/]+$/i.test(path);
}

/** Whether a file is a secret by its name, or by content that can be nothing else. */
export function looksSecret(path: BytePath, content: Buffer): boolean {
  if (hasSecretFileName(path)) return true;
  if (SETTINGS.test(nameOf(path))) return secretValuesIn(toText(path), content.toString()).length > 0;
  if (content.includes("PRIVATE KEY") && privateKeyLines(content.toString()).length > 0) return true;
  // Tests and templates often hold made-up tokens.
  return !isSourceFile(path) && !TEMPLATE.test(nameOf(path)) && tokensIn(content).length > 0;
}

/** The access tokens in a file that begin with the prefix of a well-known service. */
export function tokensIn(content: Buffer): string[] {
  const words = content.toString("latin1").match(/[\w-]{20,}/g) ?? [];
  return words.filter((word) => hasSecretValue(word) && looksRandom(word));
}

/** Why an untracked file of the checkout at `root` stays out of the snapshot, if it does. */
export function reasonToLeaveOut(root: string, path: BytePath): LeftOutFile["reason"] | undefined {
  const stats = lstatIfPresent(onDisk(root, path));
  if (!stats?.isFile() || stats.size === 0) return undefined;
  const content = stats.size > LARGEST_SETTINGS_BYTES ? Buffer.alloc(0) : readIfAllowed(root, path);
  if (looksSecret(path, content)) return "secret";
  return stats.size > LARGEST_UNTRACKED_BYTES ? "large" : undefined;
}

/** Empty for a file that cannot be read, as a key that belongs to another user cannot. */
export function readIfAllowed(root: string, path: BytePath): Buffer {
  try {
    return readFileSync(onDisk(root, path));
  } catch {
    return Buffer.alloc(0);
  }
}
