import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { chromiumPath } from "../../../test-support/service-list.js";
import { setUp } from "../../cli/test/harness.js";

const command = [process.execPath, fileURLToPath(new URL("../../cli/bin/espalier.js", import.meta.url))];
const agents = new URL("agents.mjs", import.meta.url).href;
const axeSource = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");

export const patience = { timeout: 60_000 };

/** A repository whose test fails, and the built `espalier ui` serving it. With `workflow: null` it is given no `--workflow`. */
export async function serve({ plan = {}, config = "", files = {}, workflow = "trellis" } = {}) {
  const settings = `import { agents } from "${agents}";
export default { agents, sandbox: false, checks: ["node sum.test.js"], ${config} };`;
  const repo = setUp({ plan, files: { "espalier.config.mjs": settings, ...files } });
  const espalier = (...args) => repo.espalier(args, { command });
  const json = async (...args) => JSON.parse((await espalier(...args, "--json")).stdout);

  async function listen(port) {
    const server = repo.start(["ui", ...(workflow ? ["--workflow", workflow] : []), "--port", port], { command });
    await expect.poll(() => server.seen.stdout || server.seen.stderr, patience).toMatch(/^http.*\n/);
    return { ...server, url: server.seen.stdout.trim() };
  }
  let server = await listen("0");
  const { url } = server;

  // Runs outlive the server, so a test that fails midway would leave them behind.
  onTestFinished(async () => {
    for (const run of await json("ps")) if (run.status === "running") await espalier("cancel", run.runId);
  }, patience.timeout);

  return {
    ...repo,
    url,
    espalier,
    json,
    release: (node) => writeFileSync(join(repo.base, node), ""),
    write: (path, text) => writeFileSync(join(repo.cwd, path), text),
    stop(signal) {
      server.child.kill(signal);
      return server.done;
    },
    async restart() {
      server = await listen(new URL(url).port);
    },
  };
}

/** One browser for a suite. A page fails its test if it throws, breaks the CSP or asks for anything elsewhere. */
export function useBrowser() {
  let browser: Awaited<ReturnType<typeof chromium.launch>>;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: chromiumPath, args: ["--disable-gpu", "--disable-quic"] });
  });
  afterAll(() => browser?.close());

  return async (url) => {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    page.setDefaultTimeout(patience.timeout);
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
    const own = [url.split("#")[0], `${new URL(url).origin}/hello?`];
    page.on("request", (request) => own.some((start) => request.url().startsWith(start)) || faults.push(request.url()));
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    return page;
  };
}

export const shows = (locator, text) => expect.poll(() => locator.innerText(), patience).toMatch(text);
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
export const openTab = (page, name) => page.getByRole("link", { name, exact: true }).click();
export const region = (page, name) => page.getByRole("region", { name });
export const card = (page, name) => page.locator(".card", { hasText: name });
export const hasStatus = (page, status) => shows(page.locator(".heading .badge"), status);
export const runIdOf = (page) => new URLSearchParams(new URL(page.url()).hash.slice(1)).get("run");

export async function launch(page, prompt = "Fix the bug") {
  await page.getByLabel("Prompt").fill(prompt);
  await press(page, "Launch");
}

export async function solve(page, request = "Fix the bug", button = "Run now") {
  await page.getByLabel("Request").fill(request);
  await press(page, button);
}

/** Runs in the page. Names what reaches past the right edge, if the page scrolls sideways. */
function overflowing() {
  const { scrollWidth, clientWidth } = document.documentElement;
  if (scrollWidth <= clientWidth) return [];
  const wide = [...document.body.querySelectorAll("*")].filter(
    (each) => each.getBoundingClientRect().right > clientWidth,
  );
  return [`${scrollWidth} px wide`, ...wide.slice(0, 5).map((each) => each.outerHTML.slice(0, 200))];
}

/** Runs axe in the dark at a phone's width, and in the light at the page's own. Neither may scroll sideways. */
export async function expectAccessible(page) {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axeSource);
  const screens = { dark: { width: 390, height: 844 }, light: page.viewportSize() };
  for (const [colorScheme, size] of Object.entries(screens)) {
    await Promise.all([page.emulateMedia({ colorScheme }), page.setViewportSize(size)]);
    const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    expect(serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}, ${colorScheme}: ${html}`))).toEqual([]);
    expect(await page.evaluate(overflowing), `at ${size.width} px`).toEqual([]);
  }
}

export const hasFocus = (page) => expect.poll(() => page.evaluate("document.activeElement.tagName")).not.toBe("BODY");
