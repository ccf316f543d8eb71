import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { bin } from "./service.js";

/** A database as SQL, without the comments and the commands that only psql knows, so that any client can load it. */
export function dumpOf(url: string): string {
  const flags = ["--rows-per-insert=1000", "--no-owner", "--no-privileges"];
  const dump = execFileSync(join(bin, "pg_dump"), [...flags, url], { encoding: "utf8", maxBuffer: 2 ** 26 });
  return dump.replace(/^(--.*|\\(un)?restrict .*)\n+/gm, "");
}
