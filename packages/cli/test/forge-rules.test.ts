import { describe, expect, it } from "vitest";
import { addressOf, apiOf } from "../src/forge/address.js";
import { rateLimitMs } from "../src/forge/failures.js";
import { revisionAt } from "../src/forge/history.js";
import { forgeSettings } from "../src/forge/settings.js";
import { fit, inert, inertCell, inertLine } from "../src/forge/text.js";
import { variablesFor } from "../src/forge/token.js";

describe("a remote's address", () => {
  it.each([
    ["https://github.com/o/r.git", "https://github.com", "https://github.com/o/r.git"],
    ["https://me:p%40ss@GitHub.com/o/r/", "https://github.com", "https://github.com/o/r/"],
    ["git@github.com:o/r.git", "https://github.com", undefined],
    ["ssh://git@ssh.github.com:443/o/r", "https://github.com", undefined],
    ["http://github.com/o/r", "https://github.com", undefined],
    ["ssh://git@git.example:2222/o/r.git", "https://git.example", undefined],
    ["git@[::1]:/o/r.git", "https://[::1]", undefined],
    [
      "http://git.example:3000/sub/path/o/r",
      "http://git.example:3000/sub/path",
      "http://git.example:3000/sub/path/o/r",
    ],
    ["https://github.com@evil.example/o/r", "https://evil.example", "https://evil.example/o/r"],
  ])("%s is at %s", (remote, url, gitUrl) => {
    expect(addressOf(remote)).toEqual({ url, repository: "o/r", gitUrl });
  });

  it.each([
    "/srv/o/r.git",
    "../o/r",
    "file:///o/r",
    "C:/o/r",
    "https://me:hunter2@host/r",
    "host:o/..",
    "ext::sh -c o/r",
    "",
  ])("%j is refused, and not quoted", (remote) =>
    expect(() => addressOf(remote)).toThrow(/^The git remote does not name a repository(?!.*hunter2)/),
  );

  it("gives git no token for a remote that is not at the configured host", () => {
    const address = addressOf("https://mirror.example/o/r.git", { url: "https://git.example/tea/" });
    expect(address).toEqual({ url: "https://git.example/tea", repository: "o/r", gitUrl: undefined });
  });

  it.each([
    { url: "git.example" },
    { url: "ftp://git.example" },
    { url: "https://a:b@git.example" },
    { kind: "gitlab" },
    { host: "x" },
  ])("the settings refuse %j", (settings) => expect(forgeSettings.safeParse(settings).success).toBe(false));

  it.each([
    ["https://github.com", "https://api.github.com", "https://api.github.com/graphql"],
    ["https://acme.ghe.com", "https://api.acme.ghe.com", "https://api.acme.ghe.com/graphql"],
    ["https://github.com.example", "https://github.com.example/api/v3", "https://github.com.example/api/graphql"],
  ])("GitHub at %s has its APIs", (url, rest, graphql) => expect(apiOf("github", url)).toEqual({ rest, graphql }));
});

describe("a host's token", () => {
  const usual = ["GH_TOKEN", "GITHUB_TOKEN"];
  const enterprise = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
  const gitea = ["GITEA_TOKEN", "FORGEJO_TOKEN"];
  const on = (host) => ({ GITHUB_ACTIONS: "true", GITHUB_SERVER_URL: `https://${host}` });

  it.each([
    ["github", "github.com", {}, usual],
    ["github", "github.com", { GH_HOST: "git.example" }, usual],
    ["github", "github.com", { GH_HOST: "acme.ghe.com" }, []],
    ["github", "github.com", on("github.com"), usual],
    ["github", "github.com", on("git.example"), []],
    ["github", "github.com", { ...on("git.example"), GH_HOST: "github.com" }, ["GH_TOKEN"]],
    ["github", "acme.ghe.com", {}, []],
    ["github", "acme.ghe.com", { GH_HOST: "acme.ghe.com" }, usual],
    ["github", "acme.ghe.com", on("acme.ghe.com"), usual],
    ["github", "acme.ghe.com", on("github.com"), []],
    ["github", "git.example", {}, enterprise],
    ["github", "git.example", { GH_HOST: "other.example" }, []],
    ["github", "git.example", on("github.com"), enterprise],
    ["github", "git.example", on("git.example"), [...enterprise, ...usual]],
    ["gitea", "git.example", on("github.com"), gitea],
    ["gitea", "git.example", on("git.example"), [...gitea, ...usual]],
  ])("for %s at %s with %j comes from %j", (kind, host, env, variables) => {
    expect(variablesFor(kind, `https://${host}`, env)).toEqual(variables);
  });
});

it.each([
  [403, { "retry-after": "7", "x-ratelimit-remaining": "0", "x-ratelimit-reset": "900" }, "", 0, 7000],
  [403, { "x-ratelimit-remaining": "0", "x-ratelimit-reset": "900" }, "", 0, 840_000],
  [429, { "retry-after": new Date(90_000).toUTCString() }, "", 0, 30_000],
  [429, { "retry-after": "soon" }, "", 0, 60_000],
  [403, {}, "You have exceeded a secondary rate limit", 2, 240_000],
  [429, {}, "", 50, 3_600_000],
  [403, { "x-ratelimit-remaining": "9" }, "Resource not accessible", 0, undefined],
  [200, { "x-ratelimit-remaining": "0" }, "", 0, undefined],
])(
  "status %i with %j and %j, after %i waits, waits %s ms by the host's clock",
  (status, headers, message, earlier, ms) => {
    const reply = { status, headers: { date: new Date(60_000).toUTCString(), ...headers }, data: { message } };
    expect(rateLimitMs(reply, earlier)).toBe(ms);
  },
);

it.each([
  [[], "current"],
  [[5], "current"],
  [[1, 2, 3, 4], "current"],
  [[5, 6], { at: 5 }],
  [[1, 4, 6], { at: 4 }],
  [[1, 5], "unknown"],
  [[1, 6, 7, 8], "unknown"],
])("of revisions at %j, with four kept, a label at 5 saw %j", (times, revision) => {
  expect(
    revisionAt(
      times.map((at) => ({ at })),
      5,
      4,
    ),
  ).toEqual(revision);
});

describe("inert text", () => {
  const shown = (text: string) => text.replaceAll("\u200b", "·");

  it.each([
    ["@octocat, @org/team", "@·octocat, @·org/team"],
    ["fixes #3, o/r#3, !3 and gh-3", "fixes #·3, o/r#·3, !·3 and gh·-3"],
    ["closes github.com/o/r/issues/3", "closes github.com/o/r/issues/·3"],
    ["[skip ci] [CI SKIP] [no ci] [actions skip]", "[·skip ci] [·CI SKIP] [·no ci] [·actions skip]"],
    ["Fix\r\n\r\nskip-checks: true\nCo-authored-by: A", "Fix\n\nskip-checks·: true\nCo-authored-by·: A"],
    ["#\u001b[0m3 #\u200b3", "#·3 #·3"],
    ["# Plain *text*, a @ b, `a < b` and C#", "# Plain *text*, a @ b, `a < b` and C#"],
  ])("%j does nothing in a commit message or a body", (text, expected) => {
    expect([inertLine(text), inert(text)].map(shown)).toEqual([expected, expected]);
  });

  it.each([
    ["<!-- espalier:done --></details><img src=x>", "<·!-- espalier:done --><·/details><·img src=x>"],
    ["![a](http://x/y.png) [[y.png]]", "!·[a]·(http://x/y.png) [·[y.png]]"],
    ["[a]: ../3", "[a]·: ../3"],
    ["&commat;a &#64;a &#x40;a GH\\-3", "&·commat;a &#·64;a &·#x40;a GH·\\-3"],
    ["https://h/o/r/pull/3 https://h/o/r/%69ssues/3", "https:·//h/o/r/pull/·3 https:·//h/o/r/%69ssues/3"],
    ["See https://example.com/a?b=1&c=2", "See https://example.com/a?b=1&c=2"],
    ["a\n````js\n```\n~~~~", "a\n````js\n```\n~~~~\n````"],
    ["- a\n  ~~~\n  b", "- a\n~~~\n  b\n~~~"],
    ["```mermaid\na\n```", "\n```\na\n```"],
    ["a\n```not `a` fence", "a\n```not `a` fence"],
    ["$$\na", "$·$\na"],
  ])("%j is only text in a body", (text, expected) => expect(shown(inert(text))).toBe(expected));

  it("stays in its cell", () => {
    expect(shown(inertCell("```\na | b \\| <b>\n@c\\"))).toBe("`·`` a \\| b \\·\\| <·b> @·c\\·");
  });
});

describe("fit", () => {
  const marker = "<!-- espalier -->";
  const sections = [
    "## Title",
    "word ".repeat(400),
    "",
    `\`\`\`\`\n${"line\n".repeat(400)}\`\`\`\``,
    "😀".repeat(900),
    marker,
  ];

  it("changes nothing that fits", () => expect(fit(["a", "", "bcd"], 6)).toBe("a\n\nbcd"));

  it("keeps to every limit, with short sections whole, fences closed and characters intact", () => {
    for (let max = 0; max < 6000; max += 7) {
      const text = fit(sections, max);
      expect(text.length).toBeLessThanOrEqual(max);
      expect((text.match(/^````$/gm) ?? []).length % 2).toBe(0);
      expect(text).not.toMatch(/\p{Cs}/u);
      if (max > 200) expect([text.startsWith("## Title\n\n"), text.endsWith(marker)]).toEqual([true, true]);
      if (max > 200) expect(text.length).toBeGreaterThan(Math.min(max, 5800) - 40);
    }
  });
});
