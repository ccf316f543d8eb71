import { basename } from "node:path";
import { parseEnv } from "node:util";
import { type Environment, withheldNames } from "../sandbox/secrets.js";
import { embeddedSecrets, isPassword, looksRandom, privateKeyLines, secretsOfSetting } from "./distinctive.js";

type Setting = [name: string, value: string];

const DOTENV_NAME = /(^|\.)env(rc)?($|[._-])|\.vars$/i;
/** `name = value` or `name: value`, as YAML, ini, TOML and .npmrc files write it. */
const SETTING_LINE = /^[\s#-]*(?:export )?(?:\/\/\S*?:)?["']?([\w.-]+)["']?\s*[:=](.*)$/;

/**
 * The distinctive secret values in a dotenv, JSON, YAML, ini or key file, each once. Ordinary values, such as a number,
 * a plain word, a path or a URL without a login, are not among them.
 */
export function secretValuesIn(fileName: string, text: string): string[] {
  const clean = text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  const secrets = settingsIn(basename(fileName), clean).flatMap(([name, value]) => secretsOfSetting(name, value));
  return [...new Set([...secrets, ...privateKeyLines(clean)])];
}

/**
 * The distinctive secret values among the variables of `env`, each once. Commands can print the `named` variables, so one
 * of those that looks secret counts whole. If its value is as common as "postgres", it counts together with its name.
 */
export function secretValuesOf(env: Environment, named: readonly string[] = []): string[] {
  const letThrough = withheldNames(env)
    .filter((name) => named.includes(name))
    .map((name) => (isPassword(env[name] ?? "") ? `${env[name]}` : `${name}=${env[name]}`));
  const distinctive = Object.entries(env).flatMap(([name, value]) => secretsOfSetting(name, value ?? ""));
  return [...new Set([...distinctive, ...letThrough])];
}

function settingsIn(fileName: string, text: string): Setting[] {
  const json = parseJson(text);
  if (json !== undefined) return settingsOfJson("", json);
  const lines = text.split("\n").flatMap((line) => settingsOfLine(fileName, line.trim()));
  if (!DOTENV_NAME.test(fileName)) return lines;
  // The parser knows values that span lines. The lines add the settings that are commented out or set twice.
  return [...Object.entries(parseEnv(text) as Record<string, string>), ...lines];
}

function settingsOfLine(fileName: string, line: string): Setting[] {
  if (/pgpass/.test(fileName)) return [["password", line.split(":").slice(4).join(":")]];
  if (/netrc$/.test(fileName)) return [["password", /\bpassword\s+(\S+)/.exec(line)?.[1] ?? ""]];
  // A key file holds nothing but its key.
  if (looksRandom(line) && !/=[^=]/.test(line)) return [["secret", line]];
  const [, name, rest = ""] = SETTING_LINE.exec(line) ?? [];
  if (name === undefined || rest.startsWith("//")) return embeddedSecrets(line).map((value) => ["password", value]);
  const [, , quoted] = /^(["'`])(.*?)(?<!\\)\1/.exec(rest.trim()) ?? [];
  return [[name, quoted ?? rest.replace(/\s[#;].*/, "")]];
}

function settingsOfJson(name: string, value: unknown): Setting[] {
  if (typeof value === "string") return [[name, value]];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) => settingsOfJson(Array.isArray(value) ? name : key, inner));
}

function parseJson(text: string): unknown {
  try {
    return /^\s*[{[]/.test(text) ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}
