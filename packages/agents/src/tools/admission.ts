import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingMessage } from "node:http";

export const TOOLS_PATH = "/mcp";

export interface Refusal {
  status: number;
  message: string;
}

const digest = (text: string): Buffer => createHash("sha256").update(text).digest();

/** Why the tool server must not serve a request, or undefined if it may. */
export function refusalOf(
  { method, url, headers }: Pick<IncomingMessage, "method" | "url" | "headers">,
  { port, token }: { port: number; token: string },
): Refusal | undefined {
  const hosts = [`127.0.0.1:${port}`, `localhost:${port}`];
  if (!hosts.includes(headers.host ?? "")) return { status: 403, message: "This Host is not served." };
  if (headers.origin !== undefined && !hosts.some((host) => headers.origin === `http://${host}`)) {
    return { status: 403, message: "This Origin is not served." };
  }
  if (!timingSafeEqual(digest(headers.authorization ?? ""), digest(`Bearer ${token}`))) {
    return { status: 401, message: "Send the task's token as a bearer token." };
  }
  if (url !== TOOLS_PATH) return { status: 404, message: `The tools are at ${TOOLS_PATH}.` };
  if (method !== "POST") return { status: 405, message: "Only POST is served." };
  return undefined;
}
