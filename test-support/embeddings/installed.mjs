import { existsSync, readFileSync, writeFileSync } from "node:fs";

const lockfile = () => readFileSync(new URL("package-lock.json", import.meta.url), "utf8");
const stamp = new URL("node_modules/.installed", import.meta.url);

/** True once the libraries of this very lockfile and the model are in place. */
export const isInstalled = () => existsSync(stamp) && readFileSync(stamp, "utf8") === lockfile();
export const markInstalled = () => writeFileSync(stamp, lockfile());
