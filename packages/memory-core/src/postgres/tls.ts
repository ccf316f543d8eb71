// Reads the TLS settings of a Postgres address as psql does. The driver gives the same words other meanings, so it is
// never shown them.

import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { ConnectionOptions } from "node:tls";
import { codeOf } from "../store/records.js";

/** One way to connect, as options of the driver. */
export interface Connection {
  connectionString: string;
  ssl: ConnectionOptions | false;
  sslnegotiation?: "postgres" | "direct";
}

type Settings = ReadonlyMap<string, string>;

const modes = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
const isTlsSetting = /^(ssl\w*|uselibpqcompat)(=|$)/;

/** Where psql looks for each file that is not named, in ~/.postgresql. */
const defaultFiles = {
  sslrootcert: "root.crt",
  sslcrl: "root.crl",
  sslcert: "postgresql.crt",
  sslkey: "postgresql.key",
};

/** The driver's own `ssl` setting, as a mode. */
const driverModes = new Map([
  ["true", "verify-full"],
  ["1", "verify-full"],
  ["no-verify", "no-verify"],
  ["false", "disable"],
  ["0", "disable"],
]);

const settingOf = (given: Settings, name: string): string | undefined =>
  given.get(name) || process.env[`PG${name.toUpperCase()}`] || undefined;

function modeOf(given: Settings): string {
  const named = given.get("sslmode") || (given.has("ssl") && (driverModes.get(given.get("ssl") ?? "") ?? "unknown"));
  const isSystem = settingOf(given, "sslrootcert") === "system";
  // An address that names a certificate asks for TLS, so it is never taken to allow none.
  const asksForTls = ["sslrootcert", "sslcert", "sslkey"].some((name) => given.get(name));
  const isStrict = isSystem || asksForTls || settingOf(given, "sslnegotiation") === "direct";
  const mode = named || process.env.PGSSLMODE || (isStrict ? "verify-full" : "prefer");
  if (!modes.includes(mode) && mode !== "no-verify")
    throw new Error(`Its sslmode is unknown. Give one of: ${modes.join(", ")}.`);
  if (isSystem && mode !== "verify-full" && mode !== "disable")
    throw new Error("Anyone can get a certificate that sslrootcert=system accepts. Add sslmode=verify-full.");
  return mode;
}

function fileOf(given: Settings, name: keyof typeof defaultFiles): string | undefined {
  const named = settingOf(given, name);
  if (name === "sslrootcert" && named === "system") return undefined;
  const path = named ?? join(homedir(), ".postgresql", defaultFiles[name]);
  try {
    return named || existsSync(path) ? readFileSync(path, "utf8") : undefined;
  } catch (error) {
    throw new Error(`Its ${name} is ${path}, which cannot be read (${codeOf(error)}). Correct that path.`);
  }
}

function tlsOptions(given: Settings, mode: string): ConnectionOptions {
  const [ca, cert] = [fileOf(given, "sslrootcert"), fileOf(given, "sslcert")];
  const identity = cert && { cert, key: fileOf(given, "sslkey"), passphrase: given.get("sslpassword") };
  if (mode === "no-verify" || (ca === undefined && !mode.startsWith("verify-")))
    return { ...identity, rejectUnauthorized: false };
  // Without an authority of the user's own, only the host's name shows whose certificate it is.
  const anyHost = ca !== undefined && mode !== "verify-full" && { checkServerIdentity: () => undefined };
  // An empty list of authorities would stand for all the public ones.
  if (ca?.trim() === "") throw new Error("Its sslrootcert is an empty file. Put the authority's certificate there.");
  return { ...identity, ...anyHost, ca, crl: fileOf(given, "sslcrl"), rejectUnauthorized: true };
}

/**
 * The ways to connect that an address allows, the preferred one first. `hostOf` gives the host in an address. It
 * throws for settings that cannot be used, with a message that holds no password.
 */
export function connectionsFor(url: string, hostOf: (url: string) => string): [Connection, Connection?] {
  const [, address = "", query = ""] = /^([^?]*)\??(.*)$/s.exec(url) ?? [];
  const pairs = query.split("&").filter(Boolean);
  const others = pairs.filter((pair) => !isTlsSetting.test(pair));
  const connectionString = others.length > 0 ? `${address}?${others.join("&")}` : address;
  const given = new Map(new URLSearchParams(pairs.filter((pair) => isTlsSetting.test(pair)).join("&")));
  const mode = modeOf(given);
  const plain = { connectionString, ssl: false } as const;
  // A Unix socket has no TLS.
  if (hostOf(connectionString).startsWith("/") || mode === "disable") return [plain];
  const sslnegotiation = given.get("sslnegotiation") === "direct" ? "direct" : undefined;
  const encrypted = { connectionString, ssl: tlsOptions(given, mode), sslnegotiation } as const;
  if (mode === "allow") return [plain, encrypted];
  return mode === "prefer" ? [encrypted, plain] : [encrypted];
}
