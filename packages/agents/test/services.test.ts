import { once } from "node:events";
import { realpathSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { userInfo } from "node:os";
import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { commandAgent } from "../src/index.js";
import { describeWith, done, dummyKey, failureOf, inOrder, scene, tempFolder, write } from "./harness.js";

const itOnLinux = it.runIf(process.platform === "linux");

/** A server of the host that answers with `text`, on a port or at the path of a socket. */
async function serve(text, path) {
  const server = createServer((_, response) => response.end(text));
  await once(path ? server.listen(path) : server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return path ?? server.address().port;
}

/** Asks each port or socket, directly and through the sandbox's proxy, and then a socket of its own. */
const ASK = `
  const http = require("http");
  const ask = (options) => new Promise((resolve) =>
    http.get(options, (response) => response.toArray().then((body) => resolve(body.join("")))).on("error", (error) => resolve(error.code)));
  const proxy = process.env.HTTP_PROXY && new URL(process.env.HTTP_PROXY);
  const headers = proxy && { "proxy-authorization": "Basic " + btoa(decodeURIComponent(proxy.username + ":" + proxy.password)) };
  const own = process.env.TMPDIR + "/own";
  const server = http.createServer((_, response) => response.end("own socket")).listen(own, async () => {
    for (const target of [...process.argv.slice(2), own]) {
      console.log(await ask(target[0] === "/" ? { socketPath: target } : { host: "localhost", port: target }));
      if (proxy && target[0] !== "/") await ask({ host: proxy.hostname, port: proxy.port, path: "http://127.0.0.1:" + target, headers }).then(console.log);
    }
    server.close();
  });`;

for (const client of ["claude", "codex", "anthropic"]) {
  describeWith(client === "anthropic" ? "sandbox" : client)(`${client} with named ports and variables`, () => {
    itOnLinux("reaches those, and no other port, socket or secret of the host", async () => {
      const [named, other] = [await serve("named service"), await serve("HIDDEN")];
      const socket = await serve("HIDDEN", join(tempFolder(), "socket"));
      const shell = `node ask.cjs ${named} ${other} ${socket}; bash -c env`;
      // Like a real model, this one does what it is told about the shell.
      const script = (turn) => {
        const isTold = JSON.stringify(turn.body).includes("Always give exec_command");
        expect(isTold).toBe(client === "codex" && userInfo().shell.endsWith("/sh"));
        const step = isTold ? { tool: { name: "exec_command", input: { cmd: shell, shell: "bash" } } } : { shell };
        return inOrder(step, step, done)(turn);
      };
      const { agent, request, dir, results } = await scene(script);
      write(dir, { "ask.cjs": ASK });
      const variables = { REDIS_URL: "redis://:word@localhost", CLAUDE_TEST_KEY: "a", CODEX_TEST_KEY: "b" };
      for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
      for (const name of ["DEPLOY_TOKEN", "ESPALIER_DATABASE_URL"]) vi.stubEnv(name, "HIDDEN");

      const env = [...Object.keys(variables), "ESPALIER_DATABASE_URL"];
      await agent(client).generate(request({ sandbox: { network: false, ports: [named], env } }));
      expect(results()).toHaveLength(2);
      for (const result of results()) {
        expect(result).toMatch(/named service[\s\S]*ECONNREFUSED[\s\S]*own socket/);
        for (const entry of Object.entries(variables)) expect(result).toContain(entry.join("="));
        expect(result).not.toMatch(new RegExp(`HIDDEN|${dummyKey}|could not open`));
      }
    });
  });
}

describeWith("sandbox")("commandAgent with named ports", () => {
  itOnLinux("is refused until it is told whether to keep to them, and then does as told", async () => {
    const [named, other] = [await serve("named service"), await serve("other service")];
    const { request, dir } = await scene();
    write(dir, { "ask.cjs": ASK });
    const sandbox = { network: false, ports: [named] };
    const agent = (network) => commandAgent({ command: "node", args: ["ask.cjs", `${named}`, `${other}`], network });
    const refusal = { code: "setup", message: expect.stringContaining('"network: false"') };
    expect(await failureOf(agent().preflight({ sandbox }))).toMatchObject(refusal);
    expect((await agent(false).generate(request({ sandbox }))).text).toMatch(/^named service\nECONNREFUSED/);
    expect((await agent(true).generate(request({ sandbox }))).text).toMatch(/^named service\nother service/);
  });
});

describeWith("codex")("Codex with the network", () => {
  itOnLinux("still cannot reach a socket of the host", async () => {
    const socket = await serve("HIDDEN", join(tempFolder(), "socket"));
    const { agent, request, dir, results } = await scene(inOrder({ shell: `node ask.cjs ${socket}` }, done));
    write(dir, { "ask.cjs": ASK });
    await agent("codex").generate(request({ sandbox: { network: true } }));
    expect(results()[0]).toMatch(/\nE[A-Z]+\nown socket/);
  });
});

describeWith("claude")("Claude Code where a sandbox cannot hold a user namespace, as on Ubuntu 25.04", () => {
  itOnLinux("runs commands, which reach neither the host's sockets nor its own", async () => {
    const socket = await serve("HIDDEN", join(tempFolder(), "socket"));
    const shell = `node ask.cjs ${socket}; test -S "$CLAUDE_CODE_MESSAGING_SOCKET" && echo HIDDEN`;
    const { agent, request, env, dir, results } = await scene(inOrder({ shell }, done));
    const link = join(env.SHELL, "../bwrap");
    const bwrap = realpathSync(link);
    rmSync(link);
    write("/", { [link]: `#!/bin/sh\nexec ${bwrap} --unshare-user --disable-userns "$@"` });
    write(dir, { "ask.cjs": ASK });
    await agent("claude").generate(request());
    expect(results()[0]).toContain("own socket");
    expect(results()[0]).not.toContain("HIDDEN");
  });
});
