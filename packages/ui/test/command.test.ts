import { once } from "node:events";
import { readdirSync, statSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";
import { setUp } from "../../cli/test/harness.js";
import { patience, serve } from "./harness.js";

it("listens on loopback, keeps its token private, refuses a taken port, and ends cleanly", async () => {
  const ui = await serve();
  expect(ui.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/[\w-]{32}\/$/);
  const token = readdirSync(ui.home, { recursive: true }).find((path) => path.endsWith("ui-token"));
  expect(statSync(join(ui.home, token)).mode & 0o077).toBe(0);
  expect(await ui.espalier("ui", "--port", new URL(ui.url).port)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("is taken"),
  });
  expect(await ui.espalier("ui", "--workflow", "nope.tsx")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("no workflow file"),
  });
  expect((await ui.stop("SIGINT")).code).toBe(0);
});

it("takes a token from the environment without showing it, and keeps its gate on another address", async () => {
  const token = "t".repeat(32);
  const repo = setUp({ env: { ESPALIER_UI_TOKEN: `${token}\n` } });
  const command = [process.execPath, fileURLToPath(new URL("../../cli/bin/espalier.js", import.meta.url))];
  const { seen } = repo.start(["ui", "--host", "127.0.0.2", "--port", "0"], { command });
  await expect.poll(() => seen.stdout, patience).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/\$ESPALIER_UI_TOKEN\/\n$/);
  const { port } = new URL(seen.stdout);
  const status = async (path, name) => {
    const [response] = await once(
      get({ host: "127.0.0.2", port, path, headers: { Host: `${name}:${port}` } }),
      "response",
    );
    return response.resume().statusCode;
  };
  expect(await status(`/${token}/api/setup`, "localhost")).toBe(200);
  expect(await status(`/${token}/api/setup`, "127.0.0.2")).toBe(403);
  expect(await status("/api/setup", "localhost")).toBe(401);
  expect(seen.stderr).not.toContain(token);
  expect(readdirSync(repo.home, { recursive: true }).join()).not.toContain("ui-token");

  const refusal = (text) => ({ code: 2, stderr: expect.stringContaining(text) });
  expect(await repo.espalier(["ui", "--host", ""], { command })).toMatchObject(refusal("IP address"));
  expect(await repo.espalier(["ui", "--pull"], { command })).toMatchObject(refusal("needs --detach"));
  repo.env.ESPALIER_UI_TOKEN = "short";
  expect(await repo.espalier(["ui"], { command })).toMatchObject(refusal("at least 32"));
});
