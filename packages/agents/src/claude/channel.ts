import { PassThrough } from "node:stream";

/** What can be asked of a running Claude Code. The answers arrive among its events. */
export interface Channel {
  askCost(): void;
  /** Makes it drop what it is doing and give its result, which has the exact cost. */
  interrupt(): void;
  /** Lets it exit. */
  close(): void;
}

/** The standard input of `claude --input-format stream-json`, with the prompt already in it. */
export function openChannel(prompt: string): Channel & { stdin: PassThrough } {
  const stdin = new PassThrough();
  let asked = 0;
  const send = (message: object): void => {
    if (stdin.writable) stdin.write(`${JSON.stringify(message)}\n`);
  };
  const ask = (subtype: string): void =>
    send({ type: "control_request", request_id: `${++asked}`, request: { subtype } });
  send({ type: "user", message: { role: "user", content: prompt } });
  return {
    stdin,
    // Questions must not pile up before a CLI that has stopped reading.
    askCost: () => void (stdin.writableNeedDrain || ask("get_session_cost")),
    interrupt: () => ask("interrupt"),
    close: () => void stdin.end(),
  };
}
