import { statSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { tempFolder } from "../../test/folders.js";
import { runProcess } from "../index.js";
import { macVariables } from "./mac-tools.js";
import { shortTemp } from "./scratch.js";

describe("tools on macOS", () => {
  it("get a mktemp that uses TMPDIR, and leaves a template alone", async () => {
    const [temp, cwd] = [tempFolder(), tempFolder()];
    const env = { ...(await macVariables(process.env, temp)), TMPDIR: temp };
    const script = "command -v mktemp; mktemp; mktemp -dt build; mktemp -d here.XXXXXX";
    const { stdout } = await runProcess({ command: "/bin/sh", args: ["-c", script], cwd, env });
    const [program, file, folder, given] = stdout.split("\n");
    expect(program).toBe(join(temp, ".bin/mktemp"));
    expect([dirname(file), statSync(file).isFile()]).toEqual([temp, true]);
    expect([folder.startsWith(`${temp}/build.`), statSync(folder).isDirectory()]).toEqual([true, true]);
    expect(statSync(join(cwd, given)).isDirectory()).toBe(true);
  });

  it("keep the user's Java options", async () => {
    const { JAVA_TOOL_OPTIONS } = await macVariables({ JAVA_TOOL_OPTIONS: "-Xmx1g" }, tempFolder());
    expect(JAVA_TOOL_OPTIONS).toMatch(/^-Xmx1g -Djava.net.preferIPv4Stack=true "-Djava.io.tmpdir=\//);
  });

  it("get a short temporary folder, unless the user chose one", () => {
    expect(shortTemp("/private/var/folders/3r/s8llvsqd6m75vkd2fkln90k80000gn/T")).toBe("/private/tmp");
    expect(shortTemp("/Volumes/fast/tmp")).toBe("/Volumes/fast/tmp");
  });
});
