// What the benchmarks of a run's page share.

import { cpus, loadavg } from "node:os";
import { chromium } from "playwright-core";

const [trials, frames] = [5, 180];

export const machine = () => `${cpus().length} x ${cpus()[0].model}, load ${loadavg()[0]}`;

export const quantile = (values, share) =>
  Math.round(values.toSorted((a, b) => a - b)[Math.floor(share * (values.length - 1))]);

export async function withPage(use) {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
  try {
    await use(await browser.newPage({ viewport: { width: 1440, height: 900 } }));
  } finally {
    await browser.close();
  }
}

/** From the start of the navigation to the first frame that has `selector`. */
export async function timeOpening(page, url, selector) {
  const times = [];
  while (times.length < trials) {
    await page.goto("about:blank");
    await page.goto(url, { waitUntil: "commit" });
    const drawn = await page.waitForFunction((wanted) => document.querySelector(wanted) && performance.now(), selector);
    times.push(await drawn.jsonValue());
  }
  return `median ${quantile(times, 0.5)} ms, slowest ${quantile(times, 1)} ms`;
}

/** Runs in the page. Moves 120 pixels a frame, and gives the time between frames. */
async function scroll({ selector, frames }) {
  const element = document.querySelector(selector);
  const gaps = [];
  for (let last = await new Promise(requestAnimationFrame); gaps.length < frames; ) {
    if (selector !== ".react-flow__pane") element.scrollTop += 120;
    else
      element.dispatchEvent(new WheelEvent("wheel", { deltaY: -240, bubbles: true, cancelable: true, view: window }));
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
  }
  return gaps;
}

export async function timeScrolling(page, selector) {
  const before = await page.locator(selector).innerHTML();
  const gaps = await page.evaluate(scroll, { selector, frames });
  if (before === (await page.locator(selector).innerHTML())) throw new Error(`${selector} did not move.`);
  return `median frame ${quantile(gaps, 0.5)} ms, 95th percentile ${quantile(gaps, 0.95)} ms`;
}
