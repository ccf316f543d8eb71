import { createHash, createHmac, timingSafeEqual } from "node:crypto";

export interface Caller {
  method: string;
  /** As it was sent. Its first segment is the token. */
  target: string;
  host: string | undefined;
  origin: string | undefined;
}

/** On every response, refusals included. */
export const protectiveHeaders: Record<string, string> = {
  "Content-Security-Policy": [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join("; "),
  // It keeps the token from other sites. `no-referrer` would also let a browser blank the page's own Origin.
  "Referrer-Policy": "same-origin",
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Resource-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
  "Cache-Control": "no-store",
};

const digest = (text: string): Buffer => createHash("sha256").update(text).digest();

function isOwnHost(host: string | undefined, port: number): boolean {
  return ["127.0.0.1", "localhost"].some((name) => new URL(`http://${name}:${port}`).host === host);
}

/**
 * The answer to a page that asks this server to show that it knows the token, or undefined for any other request. It
 * covers the host, so a program on another port cannot pass it on as its own.
 */
export function answerChallenge(
  { method, target, host }: Caller,
  { port, token }: { port: number; token: string },
): Buffer | undefined {
  const challenge = /^\/hello\?([\w-]{36})$/.exec(target)?.[1];
  if (method !== "GET" || !challenge || !isOwnHost(host, port)) return undefined;
  return createHmac("sha256", token).update(`${host} ${challenge}`).digest();
}

/**
 * Why a request may not pass, if it may not. The token travels in the path because a browser would hand a cookie to
 * every other port of this host as well.
 */
export function turnAway(
  { method, target, host, origin }: Caller,
  { port, token }: { port: number; token: string },
): { status: 401 | 403; message: string } | undefined {
  if (!isOwnHost(host, port)) return { status: 403, message: "That is not this server's name." };
  const reads = method === "GET" || method === "HEAD";
  if (origin === undefined ? !reads : origin !== `http://${host}`)
    return { status: 403, message: "Only this server's own page may ask that." };
  const offered = /^\/([^/?]*)/.exec(target)?.[1] ?? "";
  if (timingSafeEqual(digest(offered), digest(token))) return undefined;
  return { status: 401, message: 'Open the whole address that "espalier ui" printed.' };
}
