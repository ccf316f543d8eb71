// Stand-ins for models. They can write each function, but know no convention unless their prompt states it. They see
// nothing else: not the arm, the run or the hidden tests. Their tokens are characters divided by four, at a made-up price.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";

/** How a prompt states each convention, and what a newcomer would do without it. */
const conventions = {
  code: { stated: /whose code is "([^"]+)"/, guess: "INVALID_INPUT" },
  suffix: { stated: /the suffix "([^"]+)"/, guess: "" },
  joint: { stated: /identifiers join their parts with "([^"]+)"/, guess: "-" },
  missing: { stated: /a missing value is shown as "([^"]+)"/, guess: "" },
};

const unless = (valid, code) => `if (!${valid}) throw Object.assign(new Error("Invalid input"), { code: ${code} });`;
const money = (cents, suffix) => `(${cents} / 100).toFixed(2) + ${suffix}`;

const bodies = {
  parseQuantity: ({ code }) => `${unless("/^[1-9]\\d?$/.test(text)", code)}\n  return Number(text);`,
  parsePercent: ({ code }) => `${unless("/^(100|\\d\\d?)%$/.test(text)", code)}\n  return parseInt(text, 10) / 100;`,
  parseSku: ({ code }) => `${unless("/^[a-z]{3}\\d{3}$/i.test(text)", code)}\n  return text.toUpperCase();`,
  formatPrice: ({ suffix }) => `return ${money("cents", suffix)};`,
  formatTotal: ({ suffix }) =>
    `return ${money("items.reduce((sum, item) => sum + item.cents * item.quantity, 0)", suffix)};`,
  receiptLine: ({ suffix }) => `return name + ": " + ${money("cents", suffix)};`,
  orderId: ({ joint }) => `return ["order", year, number].join(${joint});`,
  cartId: ({ joint }) => `return ["cart", customer, device].join(${joint});`,
  shelfId: ({ joint }) => `return ["shelf", aisle, level].join(${joint});`,
  customerName: ({ missing }) => `return order.customer?.trim() || ${missing};`,
  trackingCode: ({ missing }) => `return parcel.tracking?.toUpperCase() || ${missing};`,
  deliveryDay: ({ missing }) => `return order.deliveredAt?.slice(0, 10) || ${missing};`,
};

const complete = (id, summary, more) => ({
  outcome: { tag: "complete", summary, acceptance: [{ id, status: "passed", evidence: [summary] }], ...more },
});

/** The steps for a prompt: any `{ write }`, then one `{ reply }`. */
export function script(prompt) {
  const [, goal] = /<task_goal>\n(.*?)\n<\/task_goal>/s.exec(prompt);
  const [, name, parameters, path] = /Export (\w+)\((.*?)\) from (\S+\.js)/.exec(goal);
  if (prompt.includes("You are the last review")) {
    // The reviewer knows no convention either, so it only looks for the function in the diff.
    const added = prompt.includes(`+export function ${name}(`);
    const verdict = added ? { verdict: "pass" } : { verdict: "fail", findings: [`The diff does not add ${name}.`] };
    return [{ reply: complete("goal", `Looked for ${name} in the diff.`, verdict) }];
  }
  if (prompt.includes("You are a worker")) {
    const known = Object.entries(conventions).map(([key, { stated, guess }]) => [
      key,
      JSON.stringify(stated.exec(prompt)?.[1] ?? guess),
    ]);
    const text = `export function ${name}(${parameters}) {\n  ${bodies[name](Object.fromEntries(known))}\n}\n`;
    const lessons = goal.match(/In this project, .*?"\./g) ?? [];
    return [{ write: { path, text } }, { reply: complete("written", `Wrote ${name}.`, { lessons }) }];
  }
  if (prompt.includes("write: complete")) return [{ reply: complete("goal", `Added ${name}.`) }];
  const acceptance = [{ id: "written", requirement: `${path} exports ${name}` }];
  const root = { tag: "agent", id: "write", role: "luna", work: "execute", goal, acceptance };
  return [{ reply: { outcome: { tag: "subworkflow", rationale: "One small edit.", root } } }];
}

const scripted = (role) => ({
  id: `scripted:${role}`,
  priced: true,
  async generate({ prompt, workspace, onUsage }) {
    const steps = script(prompt);
    const { reply } = steps.at(-1);
    const [inputTokens, outputTokens] = [prompt, JSON.stringify(reply)].map(({ length }) => Math.ceil(length / 4));
    const usage = { inputTokens, outputTokens, usd: (3 * inputTokens + 15 * outputTokens) / 1e6 };
    onUsage(usage);
    for (const { write } of steps) if (write) await writeFile(join(await workspace(), write.path), write.text);
    return { output: reply, usage };
  },
});

export const agents = Object.fromEntries(["sol", "fable", "terra", "luna"].map((role) => [role, scripted(role)]));
