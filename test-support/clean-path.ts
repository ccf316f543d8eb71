import { existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { scratch } from "./project.js";

const wanted =
  /^(node|npm|git|sh|bash|env|bwrap|socat|sandbox-exec|script|ps|cp|mv|rm|ls|cat|find|grep|sed|head|sleep|kill|mkdir|rmdir|mknod|touch|true|uname|chmod|dirname)$/;

/** A PATH with ordinary tools only, so that no agent CLI of this machine can be found. */
export function cleanPath(folder = scratch()) {
  const bin = join(folder, "bin");
  mkdirSync(bin);
  for (const dir of [dirname(process.execPath), ...process.env.PATH.split(delimiter)].filter((path) =>
    existsSync(path),
  )) {
    for (const name of readdirSync(dir)) {
      if (wanted.test(name) && existsSync(join(dir, name)) && !existsSync(join(bin, name)))
        symlinkSync(join(dir, name), join(bin, name));
    }
  }
  return bin;
}
