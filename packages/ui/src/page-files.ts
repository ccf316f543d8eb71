import { readdir, readFile } from "node:fs/promises";
import { Hono } from "hono";
import { getMimeType } from "hono/utils/mime";

const folder = new URL("../dist/page/", import.meta.url);

/** Serves the prebuilt page from memory, so no request names a file on disk. */
export async function pageRoutes(): Promise<Hono> {
  const routes = new Hono();
  for (const name of await readdir(folder)) {
    const content = new Uint8Array(await readFile(new URL(name, folder)));
    const headers = { "Content-Type": getMimeType(name) ?? "text/plain; charset=utf-8" };
    routes.get(name === "index.html" ? "/" : `/${name}`, (context) => context.body(content, 200, headers));
  }
  return routes;
}
