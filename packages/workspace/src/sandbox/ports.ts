// Lets named ports of the host's loopback interface answer in a sandbox, and no others.
//
// A Linux sandbox has a network of its own. A relay in it listens on each port, and passes each connection to a Unix
// socket. This process listens there, and passes it on to the host's port. It alone chooses that port, so nothing in the
// sandbox can reach another. On macOS the sandbox shares the host's interface, and the other ports are denied.

import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { mkdir, open } from "node:fs/promises";
import { connect, createServer, type Socket } from "node:net";

export interface Program {
  command: string;
  args?: readonly string[];
}

export interface PortRelay {
  /** Holds the sockets. The sandbox must show it at this path, and allow Unix sockets. */
  folder: string;
  /** What to run in the sandbox in place of `program`. It starts the relay, waits for it, and becomes the program. */
  wrap(program: Program): Required<Program>;
  /** Ends every connection. The relay inside ends with its sandbox. */
  close(): Promise<void>;
}

/**
 * It takes the folder and the ports, and closes its output when it listens. Node aborts if a socket then gets that
 * descriptor, so /dev/null does. A host may have no IPv6.
 */
const INNER_RELAY = `
const { closeSync, openSync, writeSync } = require("node:fs");
const { connect, createServer } = require("node:net");
const [folder, ...ports] = process.argv.slice(1);
process.title = "espalier-ports";
process.chdir(folder);
const listen = (port, host) => new Promise((resolve, reject) => {
  createServer({ allowHalfOpen: true, noDelay: true }, (near) => {
    const far = connect({ path: "./" + port, allowHalfOpen: true });
    near.on("error", () => far.destroy()).pipe(far).on("error", () => near.destroy()).pipe(near);
  }).on("error", host === "::1" ? resolve : reject).listen({ port: Number(port), host, backlog: 4096 }, resolve);
});
Promise.all(ports.flatMap((port) => [listen(port, "127.0.0.1"), listen(port, "::1")])).then(
  () => { writeSync(1, "ready"); closeSync(1); openSync("/dev/null", "w"); },
  (error) => { console.log(error.message); process.exit(1); },
);`;

/** The options of a check's own Node processes, such as the hook that reads its results, are not for the relay. */
const LAUNCHER = `
said=$(unset NODE_OPTIONS NODE_V8_COVERAGE NODE_DEBUG; "$1" -e "$2" "$3" $4 </dev/null 2>/dev/null &)
[ "$said" = ready ] || { echo "The sandbox could not open the ports $4: \${said:-$1 did not start}" >&2; exit 126; }
shift 4
exec "$@"`;

/**
 * Starts the host's side, with its sockets in `folder`, which it makes. A port on which nothing listens now is left
 * out, so that it is refused in the sandbox as it is outside. Without any other port there is no relay.
 */
export async function relayPorts(ports: readonly number[], folder: string): Promise<PortRelay | undefined> {
  const listening = ports.length > 0 ? listeningPorts() : undefined;
  const answering: number[] = [];
  // A port that is forwarded from elsewhere, as WSL does for those of Windows, is not in the kernel's list.
  for (const port of new Set(ports)) if (listening?.has(port) || (await answers(port))) answering.push(port);
  if (answering.length === 0) return undefined;

  await mkdir(folder, { recursive: true, mode: 0o700 });
  // The address of a socket holds about 100 bytes, and the path of the folder may be longer.
  const handle = await open(folder, "r");
  const sockets = new Set<Socket>();
  const track = (socket: Socket): Socket => {
    sockets.add(socket);
    return socket.on("close", () => sockets.delete(socket));
  };
  const servers = answering.map((port) =>
    createServer({ allowHalfOpen: true }, (near) => join(track(near), track(connectToHost(port)))).listen({
      path: `/proc/self/fd/${handle.fd}/${port}`,
      backlog: 4096,
    }),
  );
  const close = async (): Promise<void> => {
    for (const socket of sockets) socket.destroy();
    await Promise.all(servers.map((server) => new Promise((resolve) => server.close(resolve))));
    await handle.close();
  };
  await Promise.all(servers.map((server) => once(server, "listening"))).catch(async (error: unknown) => {
    await close();
    throw error;
  });
  const wrap = ({ command, args = [] }: Program): Required<Program> => ({
    command: "/bin/sh",
    args: ["-c", LAUNCHER, "sh", process.execPath, INNER_RELAY, folder, answering.join(" "), command, ...args],
  });
  return { folder, wrap, close };
}

function join(near: Socket, far: Socket): void {
  near.on("error", () => far.destroy());
  far.on("error", () => near.destroy());
  near.pipe(far).pipe(near);
}

/** A server may listen on either address of `localhost`. No resolver is asked, so no other host can be meant. */
function connectToHost(port: number): Socket {
  const addresses = [
    { address: "127.0.0.1", family: 4 },
    { address: "::1", family: 6 },
  ];
  return connect({
    host: "localhost",
    port,
    lookup: (_host, _options, done) => process.nextTick(done, null, addresses),
    autoSelectFamily: true,
    autoSelectFamilyAttemptTimeout: 5000,
    allowHalfOpen: true,
    noDelay: true,
  });
}

async function answers(port: number): Promise<boolean> {
  const socket = connectToHost(port);
  const answered = await once(socket, "connect", { signal: AbortSignal.timeout(1000) }).catch(() => undefined);
  socket.destroy();
  return answered !== undefined;
}

/** 127.0.0.1, ::1, the first as an IPv6 address, and the addresses that stand for all, as the kernel writes them. */
const LISTENER = /^ *\d+: (?:0{8}|0100007F|0{32}|0{24}01000000|0{16}FFFF00000100007F):([\dA-F]{4}) \S+ 0A /gm;

/** The TCP ports that answer on this machine's `localhost`, found without connecting. Only Linux lists them. */
export function listeningPorts(): Set<number> {
  const tables = ["/proc/net/tcp", "/proc/net/tcp6"].map((file) => {
    try {
      return readFileSync(file, "latin1");
    } catch {
      return "";
    }
  });
  return new Set([...tables.join("\n").matchAll(LISTENER)].map(([, port = ""]) => Number.parseInt(port, 16)));
}

/** The listening ports in the output of macOS's `netstat -an -p tcp`. */
export function parseNetstat(text: string): number[] {
  const listeners = text.matchAll(/^tcp\d+ +\d+ +\d+ +(?:\*|127\.0\.0\.1|::1)\.(\d+) +\S+ +LISTEN\b/gm);
  return [...new Set(Array.from(listeners, ([, port]) => Number(port)))];
}

/** The TCP ports on which the host's own services listen now. Nothing connects to them. */
export async function hostPorts(): Promise<number[]> {
  if (process.platform !== "darwin") return [...listeningPorts()];
  return new Promise((resolve) => {
    execFile("/usr/sbin/netstat", ["-an", "-p", "tcp"], { maxBuffer: 1e8 }, (_, text) => resolve(parseNetstat(text)));
  });
}

let portsAtStart: Promise<number[]> | undefined;

/** They are listed once, before the first command. A later list would hold the servers of other tasks' tests. */
export async function closedMacPorts(named: readonly number[]): Promise<number[]> {
  portsAtStart ??= hostPorts();
  return (await portsAtStart).filter((port) => !named.includes(port));
}
