import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { serve } from "./harness.js";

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
