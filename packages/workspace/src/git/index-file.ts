import { createHash } from "node:crypto";
import { lstatSync, readFileSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { type BytePath, onDisk } from "../paths.js";

const HEADER_BYTES = 12;
const STATUS_BYTES = 40;
const EXTENDED_FLAG = 0x4000;
const SECOND = 1_000_000_000n;

/**
 * Makes git take the files at `paths` for unchanged, whatever they hold, until something writes to them. That is how it
 * treats a file that a filter wrote, and it has no command that does so without running the filter. It does not work
 * for a file that is as new as the index, which must have version 2 or 3.
 */
export function markAsCheckedOut(
  index: string,
  { root, paths, objectFormat }: { root: string; paths: ReadonlySet<BytePath>; objectFormat: string },
): void {
  if (paths.size === 0) return;
  const [bytes, written] = [readFileSync(index), Math.floor(statSync(index).mtimeMs / 1000)];
  const version = bytes.readUInt32BE(4);
  if (version !== 2 && version !== 3) throw new Error(`${index} has the unknown version ${version}`);
  const idBytes = objectFormat === "sha1" ? 20 : 32;
  for (let left = bytes.readUInt32BE(8), at = HEADER_BYTES; left > 0; left--) {
    const flagsAt = at + STATUS_BYTES + idBytes;
    const nameAt = flagsAt + (bytes.readUInt16BE(flagsAt) & EXTENDED_FLAG ? 4 : 2);
    const end = bytes.indexOf(0, nameAt);
    const path = bytes.toString("latin1", nameAt, end);
    if (paths.has(path)) {
      const { ctimeNs, mtimeNs, dev, ino, uid, gid, size } = lstatSync(onDisk(root, path), { bigint: true });
      const times = [ctimeNs, mtimeNs].flatMap((time) => [time / SECOND, time % SECOND]);
      const mode = BigInt(bytes.readUInt32BE(at + 24));
      for (const [field, value] of [...times, dev, ino, mode, uid, gid, size].entries()) {
        bytes.writeUInt32BE(Number(BigInt.asUintN(32, value)), at + 4 * field);
      }
    }
    // One to eight NULs pad each entry to a multiple of eight bytes.
    at += (end - at + 8) & ~7;
  }
  const sumAt = bytes.length - idBytes;
  createHash(objectFormat).update(bytes.subarray(0, sumAt)).digest().copy(bytes, sumAt);
  writeFileSync(index, bytes);
  // Git compares the contents of files that are as new as the index, so it must not look newer.
  utimesSync(index, written, written);
}
