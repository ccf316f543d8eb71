import { describe, expect, it } from "vitest";
import { seeded } from "../../../test-support/random.js";
import { isCiFile } from "../../trellis-runtime/src/verify/ci-files.js";
import { issueRequest } from "../src/pull/issue-request.js";
import { shareFor } from "../src/queue/shares.js";
import { keyOf } from "../src/watch/messages.js";
import { repliesTo } from "../src/watch/threads.js";

const usd = (amount) => ({ usd: amount, tokens: 0 });
const ceiling = { usd: 10, timeMs: 1000, lenient: true };
const fresh = { ceiling, charged: usd(0), activeMs: 0, isProof: false };
const funds = (limit, more) => ({
  limits: { usd: limit },
  spent: usd(0),
  reserved: usd(0),
  width: 4,
  costs: [],
  ...more,
});

describe("a run's share of the budget", () => {
  it("is an even part, within its own ceiling, and strict", () => {
    expect(shareFor(funds(20), fresh)).toEqual({ usd: 5, timeMs: 1000 });
    expect(shareFor(funds(200), fresh)).toEqual({ usd: 10, timeMs: 1000 });
    expect(shareFor(funds(0, { limits: { tokens: 1000 } }), fresh)).toEqual({ usd: 10, tokens: 1000, timeMs: 1000 });
    expect(shareFor({ ...funds(), limits: {} }, fresh)).toEqual(ceiling);
  });

  it("goes whole to one run while it is small, and to none if it is less than any request has cost", () => {
    expect(shareFor(funds(1), fresh)).toMatchObject({ usd: 1 });
    expect(shareFor(funds(1, { reserved: usd(1) }), fresh)).toBe("wait");
    const nearlySpent = funds(1, { spent: usd(0.8), costs: [usd(0.4)] });
    expect([shareFor(nearlySpent, fresh), shareFor(nearlySpent, { ...fresh, isProof: true })]).toEqual([
      "spent",
      { usd: 0.2, timeMs: 1000 },
    ]);
  });

  it("never lets the runs spend more than the limit, and the queue always comes to an end", () => {
    for (let seed = 1; seed <= 300; seed++) {
      const { int } = seeded(seed);
      const random = () => int(0, 9999) / 10_000;
      const [limit, width] = [0.5 + random() * 30, 1 + Math.floor(random() * 6)];
      const waiting = Array.from({ length: 20 }, () => ({ ...fresh, cost: random() < 0.2 ? 99 : random() * 3 }));
      const [working, costs] = [[], []];
      let spent = 0;
      for (let turns = 0; ; turns++) {
        expect(turns).toBeLessThan(500);
        for (const run of [...waiting]) {
          const reserved = working.reduce((sum, one) => sum + one.share.usd - one.charged.usd, 0);
          const share =
            working.length < width
              ? shareFor(funds(limit, { spent: usd(spent), reserved: usd(reserved), width, costs }), run)
              : "wait";
          if (share === "wait") break;
          if (share !== "spent") working.push({ ...waiting.splice(waiting.indexOf(run), 1)[0], share });
        }
        if (working.length === 0) break;
        const [run] = working.splice(Math.floor(random() * working.length), 1);
        const charged = Math.min(run.cost, run.share.usd * (random() < 0.3 && run.cost > run.share.usd ? 0.8 : 1));
        spent += Math.max(0, charged - run.charged.usd);
        if (charged === run.cost) costs.push(usd(charged));
        else if (run.share.usd < 9.99)
          waiting.push({ ...run, charged: usd(Math.max(charged, run.charged.usd)), ranOutAt: run.share });
      }
      expect(spent).toBeLessThanOrEqual(limit + 1e-6);
    }
  });
});

it("an issue's request holds what its page shows, and nothing that is hidden there", () => {
  const body = "A<!-- one -->B `<!-- code -->`\r\n```\n<!-- fenced -->\n```\nC\u{E0041}<!-- open\nrest";
  expect(issueRequest(3, { title: "Two\nlines", body })).toMatch(
    /^Resolve issue 3: Two lines\n\n<issue_text note="[^"]+">\nAB `<!-- code -->`\n```\n<!-- fenced -->\n```\nC\n<\/issue_text>$/s,
  );
});

it("an issue's request keeps the addresses of its links, and no other link definition", () => {
  const body =
    'See [log].\n\n[//]: # (hidden)\n[x]: <>\n  "hidden"\n[log]: https://example.com/log "hidden"\n[Note]: it fails\n[ERROR]: timeout';
  const request = issueRequest(3, { title: "Title", body });
  expect(request).toMatch(
    /See \[log\]\.\s+\[log\]: https:\/\/example.com\/log\n\[Note\]: it fails\n\[ERROR\]: timeout\n/,
  );
  expect(request).not.toContain("hidden");
});

it("a comment is ours only by its author and its marker together, so the token's owner can answer", () => {
  const marked = "<!-- espalier run asks q1 -->\n\nWhich?";
  const comments = [
    ["stranger", marked],
    ["me", marked],
    ["ci[bot]", "Built"],
    ["me", "/revise Not an answer"],
    ["me", `> ${marked}\nBlue`],
  ].map(([author, body]) => ({ author, body }));
  expect(comments.map((comment) => keyOf(comment, "me"))).toEqual([
    undefined,
    "run asks q1",
    undefined,
    undefined,
    undefined,
  ]);
  expect(repliesTo("run asks q1", { comments, self: "me" })).toEqual([comments[4]]);
});

it("CI files are known by their paths from the top of the repository", () => {
  const ci = [
    ".github/workflows/a.yml",
    ".github/actions/x/run.sh",
    "tools/action.yaml",
    ".gitea/workflows/a.yml",
    ".github",
    ".drone.yml",
  ];
  const others = [".github/CODEOWNERS", "docs/.github/workflows/a.yml", "src/transaction.yml"];
  expect([...ci, ...others].filter(isCiFile)).toEqual(ci);
});
