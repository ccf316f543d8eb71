import { once } from "node:events";
import { createServer } from "node:net";
import { expect, it, onTestFinished } from "vitest";
import { startRedis } from "../../../../test-support/redis.js";
import { freePort } from "../../../../test-support/servers.js";
import { describeWith } from "../../../../test-support/services.js";
import { tempFolder } from "../../test/folders.js";
import { listeningPorts, runConfined } from "../index.js";
import { parseNetstat } from "./ports.js";

const itOnLinux = it.runIf(process.platform === "linux");

function confined(script, { ports, ...options }) {
  const cwd = tempFolder();
  const confinement = { writable: [cwd], network: false, ports };
  return runConfined({ command: "sh", args: ["-c", script], cwd, confinement, ...options });
}

it("reads the ports that listen on loopback from the table of macOS", () => {
  const table = `Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)
tcp4       0      0  127.0.0.1.6379         127.0.0.1.50112        ESTABLISHED
tcp4       0      0  127.0.0.1.6379         *.*                    LISTEN
tcp6       0      0  ::1.6379               *.*                    LISTEN
tcp46      0      0  *.5432                 *.*                    LISTEN
tcp4       0      0  192.0.2.7.8080         *.*                    LISTEN`;
  expect(parseNetstat(table)).toEqual([6379, 5432]);
});

describeWith("redis")("named ports", () => {
  itOnLinux("answer by address and as localhost, and no other port does", async () => {
    const [named, other] = await Promise.all([startRedis(), startRedis()]);
    const script = `redis-cli -p ${named} set a 1; redis-cli -h localhost -p ${named} get a; redis-cli -p ${other} ping`;
    const { output, exitCode } = await confined(script, { ports: [named] });
    expect(output).toBe(`OK\n1\nCould not connect to Redis at 127.0.0.1:${other}: Connection refused\n`);
    expect(exitCode).toBe(1);
    expect([...listeningPorts()]).toEqual(expect.arrayContaining([named, other]));
  });

  itOnLinux("carry a large request to its end, and the answer that follows it", async () => {
    const server = createServer({ allowHalfOpen: true }, (socket) => {
      socket.resume().on("end", () => socket.end(String(socket.bytesRead)));
    }).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const { port } = server.address();
    const client = `require("net").connect(${port}, "localhost").end(Buffer.alloc(2e7)).pipe(process.stdout)`;
    expect((await confined(`node -e '${client}'`, { ports: [port] })).output).toBe("20000000");
  });

  itOnLinux("are refused while the service is down, as they are outside", async () => {
    const port = await freePort();
    expect((await confined(`redis-cli -p ${port} ping`, { ports: [port] })).output).toContain("Connection refused");
  });

  itOnLinux("leave the command its input and its own options for Node", async () => {
    const port = await startRedis();
    const env = { ...process.env, NODE_OPTIONS: "--require ./absent.js" };
    const script = `redis-cli -p ${port}; echo $NODE_OPTIONS`;
    const { output } = await confined(script, { ports: [port], env, stdin: "ping\n" });
    expect(output).toBe("PONG\n--require ./absent.js\n");
  });
});
