// Once the server has ended, any program may take its port. So the page sends its token only to one that shows that it knows it.

const trustedForMs = 1000;
let trustedUntil = 0;

const bytesOf = (text: string): Uint8Array<ArrayBuffer> => new TextEncoder().encode(text);

/** Rejects unless the server that answers now is the one that this page's token belongs to. */
export async function requireOwnServer(): Promise<void> {
  if (performance.now() < trustedUntil) return;
  const challenge = crypto.randomUUID();
  // The referrer would hold the token.
  const response = await fetch(`/hello?${challenge}`, { referrerPolicy: "no-referrer" });
  const token = bytesOf(location.pathname.split("/")[1] ?? "");
  const key = await crypto.subtle.importKey("raw", token, { name: "HMAC", hash: "SHA-256" }, false, ["verify"]);
  if (
    !(await crypto.subtle.verify("HMAC", key, await response.arrayBuffer(), bytesOf(`${location.host} ${challenge}`)))
  )
    throw new Error("Another server has this port.");
  trustedUntil = performance.now() + trustedForMs;
}

/** For when a connection has failed, since the server may be gone. */
export function distrustServer(): void {
  trustedUntil = 0;
}
