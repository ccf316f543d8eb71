import { once } from "node:events";
import { existsSync, readdirSync, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { describeWith } from "../../../../test-support/services.js";
import { read, setEnv, tempFolder, tempHome, write } from "../../test/folders.js";
import { probeSandbox, runConfined } from "../index.js";

const onLinux = process.platform === "linux";

function confined(script, { cwd = tempFolder(), command = "sh", confinement = {}, ...options } = {}) {
  return runConfined({
    command,
    args: [command === "sh" ? "-c" : "-e", script],
    cwd,
    confinement: confinement && { writable: [cwd], network: false, ...confinement },
    ...options,
  });
}

async function listen(...address) {
  const server = createServer((socket) => socket.end()).listen(...address);
  onTestFinished(() => void server.close());
  await once(server, "listening");
  return server.address();
}

async function reaches(target, confinement) {
  const script = `require("net").connect(${JSON.stringify(target)})
    .on("connect", () => console.log("yes")).on("error", () => console.log("no"))`;
  return (await confined(script, { command: process.execPath, confinement })).stdout.trim();
}

describeWith("sandbox")("runConfined", () => {
  it("passes the probe", async () => {
    expect(await probeSandbox()).toEqual({ ok: true, backend: onLinux ? "bubblewrap" : "seatbelt" });
  });

  it("writes only in the writable folders and a temporary folder that does not last", async () => {
    const [cwd, outside] = [tempFolder(), tempFolder()];
    write(outside, { readable: "seen\n" });
    const result = await confined(
      `cat ${outside}/readable; echo a > inside; echo b > $TMPDIR/t && echo $TMPDIR; echo c > ${outside}/new`,
      { cwd },
    );
    const [seen, temp] = result.stdout.split("\n");
    expect(result.exitCode).not.toBe(0);
    expect([seen, read(cwd, "inside"), readdirSync(outside)]).toEqual(["seen", "a\n", ["readable"]]);
    expect(temp).toMatch(/^\//);
    expect(existsSync(temp)).toBe(false);
  });

  it("hides credentials, also behind links and inside a writable folder, unless they are allowed", async () => {
    const [home, elsewhere] = [tempHome(), tempFolder()];
    write(home, { ".ssh/id": "a", ".netrc": "b", notes: "-" });
    write(elsewhere, { "aws/credentials": "c", "codex/auth.json": "d" });
    symlinkSync(join(elsewhere, "aws"), join(home, ".aws"));
    setEnv({ CODEX_HOME: join(elsewhere, "codex"), EXAMPLE_API_KEY: "e" });
    const script = `cd; cat notes .ssh/id .netrc .aws/credentials $CODEX_HOME/auth.json; printf %s "$EXAMPLE_API_KEY"`;
    expect((await confined(script)).stdout).toBe("-");
    expect((await confined(script, { cwd: home })).stdout).toBe("-");
    expect((await confined(script, { confinement: { credentials: true } })).stdout).toBe("-abcde");
  });

  it.runIf(onLinux)("reaches a server outside only when the network is allowed", async () => {
    const { port } = await listen(0, "127.0.0.1");
    expect(await reaches({ port, host: "127.0.0.1" }, {})).toBe("no");
    expect(await reaches({ port, host: "127.0.0.1" }, { network: true })).toBe("yes");
  });

  it("reaches a Unix socket outside only with credentials", async () => {
    const path = await listen(join(tempFolder(), "a b.sock"));
    expect(await reaches({ path }, { network: true })).toBe("no");
    expect(await reaches({ path }, { credentials: true })).toBe("yes");
  });

  it("runs npm test with servers of its own", async () => {
    const cwd = tempFolder();
    tempHome();
    write(cwd, {
      "package.json": JSON.stringify({ scripts: { test: "node test.cjs" } }),
      "test.cjs": `
        const net = require("net");
        for (const address of [{ port: 0, host: "127.0.0.1" }, { path: require("os").tmpdir() + "/s" }]) {
          const server = net.createServer((socket) => { socket.end("served\\n"); server.close(); });
          server.listen(address, () => net.connect({ ...address, port: server.address().port }).pipe(process.stdout));
        }`,
    });
    expect(await confined("npm test --silent", { cwd })).toMatchObject({ exitCode: 0, output: "served\nserved\n" });
  });

  it("lets an aborted command finish its SIGTERM handler", async () => {
    const run = (script) => {
      const controller = new AbortController();
      return confined(script, { signal: controller.signal, onLine: () => controller.abort() });
    };
    const handled = await run(
      "trap 'i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done; echo bye; exit 7' TERM; echo up; while :; do sleep 1; done",
    );
    expect(handled).toMatchObject({ exitCode: 7, stdout: "up\nbye\n" });
    expect((await run("echo up; exec sleep 300")).exitCode).toBeNull();
  });

  it("tells a missing program from a failing one", async () => {
    await expect(confined("", { command: "no-such-program" })).rejects.toMatchObject({ code: "command_not_found" });
    expect((await confined("cat >&2; exit 1", { stdin: "bwrap: not really" })).exitCode).toBe(1);
  });
});

describe("without a sandbox", () => {
  it("removes secrets unless the caller gives the environment", async () => {
    setEnv({ EXAMPLE_API_KEY: "inherited", GIT_DIR: "/somewhere" });
    const script = 'printf %s "$EXAMPLE_API_KEY$GIT_DIR"';
    expect((await confined(script, { confinement: false })).stdout).toBe("");
    expect((await confined(script, { confinement: false, env: process.env })).stdout).toBe("inherited");
  });

  it.runIf(onLinux)("names the fix and runs nothing", async () => {
    const [bin, cwd] = [tempFolder(), tempFolder()];
    const path = process.env.PATH;
    setEnv({ PATH: bin });
    expect(await probeSandbox()).toEqual({ ok: false, problem: expect.stringContaining("install bubblewrap") });

    write(bin, { bwrap: "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1" });
    setEnv({ PATH: `${bin}:${path}` });
    await expect(confined("touch ran", { cwd })).rejects.toMatchObject({
      code: "sandbox_unavailable",
      message: expect.stringContaining("user namespaces"),
    });
    expect(readdirSync(cwd)).toEqual([]);
  });
});
