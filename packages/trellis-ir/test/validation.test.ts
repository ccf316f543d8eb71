import { agentNodes, allocateFuel, criticalExecutionPolicySchema, isAuthorRole } from "@espalier/trellis-ir";
import { describe, expect, it } from "vitest";
import { seeded } from "../../../test-support/random.js";
import { delegate, node, parallel, sequence } from "../../../test-support/replies.mjs";
import { problems, read, rules } from "./turns.js";

const look = (id, more) => node(id, "luna", "research", more);
const many = (count) => Array.from({ length: count }, (_, index) => look(`n${index}`));
const codes = (root, more) => (read(delegate(root), more).diagnostics ?? []).map(({ code }) => code);

describe("a program", () => {
  it("gets all its problems at once, each with a path and a fix, shape and rules alike", () => {
    const reading = read(
      delegate(sequence(look("a", { budget: 1 }), node("a", "luna", "plan"), look("c", { goal: 7, inputs: ["z"] }))),
    );
    expect(problems(reading)).toEqual([
      "unknown_key outcome.root.steps[0].budget",
      "invalid_shape outcome.root.steps[2].goal",
      "duplicate_id outcome.root.steps[1].id",
      "role_cannot_do_work outcome.root.steps[1].role",
      "missing_reference outcome.root.steps[2].inputs[0]",
    ]);
    for (const { fix } of reading.diagnostics) expect(fix).toMatch(/\w+.*\.$/);
  });

  it.each([
    ["refine_goal", "sol fable"],
    ["plan", "sol fable terra"],
    ["synthesize", "sol fable terra"],
    ["research", "sol fable terra luna"],
    ["poc", "sol fable terra luna"],
    ["review", "sol fable terra luna"],
    ["preview", "sol fable terra luna"],
    ["execute", "terra luna"],
  ])("gives %s only to %s", (work, allowed) => {
    expect(
      ["sol", "fable", "terra", "luna"].filter((role) => codes(node("a", role, work)).length === 0).join(" "),
    ).toBe(allowed);
  });

  it.each([
    ["invalid_id", look("a/b")],
    ["invalid_id", look("root")],
    ["empty_field", look("a", { goal: " " })],
    ["empty_field", look("a", { acceptance: [] })],
    ["empty_field", sequence()],
    ["duplicate_id", look("a", { acceptance: [1, 2].map(() => ({ id: "x", requirement: "y" })) })],
    ["later_reference", sequence(look("a", { inputs: ["b"] }), look("b"))],
    ["later_reference", look("a", { inputs: ["a"] })],
    ["parallel_reference", parallel(sequence(look("a"), look("b")), look("c", { inputs: ["a"] }))],
    ["parallel_reference", parallel(look("a"), look("c", { inputs: ["a"] })), { earlierIds: ["a"] }],
    ["too_many_nodes", sequence(...many(64))],
    ["too_many_nodes", look("a"), { earlierIds: Array(700).fill("earlier") }],
    ["fanout_too_wide", parallel(...many(17))],
    ["too_nested", sequence(look("a"), parallel(look("b"), look("c"))), { limits: { maxNesting: 2 } }],
    ["invalid_concurrency", { ...parallel(...many(2)), maxConcurrency: 5 }],
    ["invalid_path", look("a", { paths: ["../up"] })],
    ["invalid_path", look("a", { paths: ["/etc"] })],
    ["invalid_path", look("a", { paths: ["src/*.ts"] })],
    ["path_outside_grant", look("a", { paths: ["src/ab"] }), { paths: ["src/a"] }],
    ["author_too_deep", node("a", "fable", "plan"), { depth: 3 }],
    ["insufficient_fuel", parallel(node("a", "sol", "plan"), node("b", "sol", "plan")), { remaining: 2 }],
    ["cannot_delegate", look("a"), { remaining: 0 }],
    ["cannot_delegate", look("a"), { generation: 3 }],
  ])("is rejected as %s (%#)", (code, root, more) => expect(codes(root, more)).toEqual([code]));

  it.each([
    ["at the limit of nodes", sequence(...many(63))],
    [
      "with two writers and two authors side by side",
      parallel(
        node("a", "luna", "execute"),
        node("b", "terra", "execute"),
        node("c", "sol", "plan"),
        node("d", "fable", "plan"),
      ),
    ],
    [
      "that reads from a finished parallel",
      sequence(parallel(look("a"), look("b")), look("c", { inputs: ["a", "b"] })),
    ],
    ["that redoes an earlier node under its id", look("a", { inputs: ["a", "b"] }), { earlierIds: ["a", "b"] }],
    ["with just enough fuel", node("a", "sol", "plan"), { remaining: 2 }],
  ])("is accepted %s", (_, root, more) => expect(codes(root, more)).toEqual([]));

  it("has its paths normalised", () => {
    expect(read(delegate(look("a", { paths: ["./src//a/", "docs/**", "app/[id]"] }))).reply.outcome.root.paths).toEqual(
      ["src/a", "docs", "app/[id]"],
    );
  });
});

describe("critical work", () => {
  const policy = { allowedCategories: ["protocol_core"], allowedPathPrefixes: ["src/engine"], maxChangedLines: 40 };
  const critical = { category: "protocol_core", invariant: "Replay holds", estimatedLines: 40 };
  const work = (more) => node("core", "sol", "execute", { critical, paths: ["src/engine/a.ts"], ...more });
  const review = node("review", "fable", "review", { inputs: ["core"] });
  const under = (root, more) => codes(root, { criticalExecutionPolicy: policy, ...more });

  it("is accepted under a policy, and only then", () => {
    expect(under(sequence(work(), review))).toEqual([]);
    expect(codes(sequence(work(), review))).toEqual(["critical_not_allowed"]);
  });

  it.each([
    ["critical_required", sequence(work({ critical: null }), review)],
    ["critical_misplaced", sequence(work({ role: "luna" }), review)],
    ["critical_category", sequence(work({ critical: { ...critical, category: "data_integrity" } }), review)],
    ["critical_lines", sequence(work({ critical: { ...critical, estimatedLines: 41 } }), review)],
    ["critical_paths", sequence(work({ paths: ["src/engineering"] }), review)],
    ["critical_paths", sequence(work({ paths: [] }), review)],
    ["critical_review_missing", work()],
    ["critical_review_missing", sequence(work(), look("between"), review)],
    ["critical_review_missing", sequence(work(), { ...review, inputs: [] })],
    ["critical_review_missing", sequence(parallel(work(), look("beside")), review)],
    ["reviewer_not_independent", sequence(work(), { ...review, role: "sol" })],
    [
      "reviewer_not_independent",
      sequence(work(), review),
      { agentIds: { sol: ["a", "b"], fable: ["c", "b"], terra: ["t"], luna: ["l"] } },
    ],
  ])("is rejected as %s (%#)", (code, root, more) => expect(under(root, more)).toEqual([code]));

  it.each([
    { allowedCategories: [] },
    { allowedCategories: ["style"] },
    { allowedPathPrefixes: ["src/"] },
    { allowedPathPrefixes: ["../src"] },
    { allowedPathPrefixes: ["/src"] },
    { maxChangedLines: 0 },
    { maxChangedLines: 501 },
    { more: 1 },
  ])("has no policy with %j", (change) => {
    expect(criticalExecutionPolicySchema.safeParse({ ...policy, ...change }).success).toBe(false);
  });
});

describe("fuel", () => {
  const authors = (count) => Array.from({ length: count }, (_, index) => node(`a${index}`, "sol", "plan"));

  it.each([
    [31, 0, 2, [14, 13]],
    [31, 2, 2, [15, 14]],
    [7, 0, 3, [1, 1, 1]],
    [9, 0, 3, [2, 2, 1]],
  ])("with %i left in generation %i gives %i authors %j", (remaining, generation, count, expected) => {
    expect([...allocateFuel(parallel(...authors(count)), rules({ remaining, generation })).values()]).toEqual(expected);
  });

  it("gives each strong node a turn, critical work exactly one, and always keeps one back", () => {
    const random = seeded(2);
    for (let round = 0; round < 500; round++) {
      const root = sequence(...authors(random.int(0, 6)), look("l"), node("core", "fable", "execute"));
      const strong = agentNodes(root).filter(({ role }) => isAuthorRole(role));
      const remaining = strong.length + random.int(1, 40);
      const shares = allocateFuel(root, rules({ remaining, generation: random.int(0, 2) }));
      expect([...shares.keys()]).toEqual(strong.map(({ id }) => id));
      expect(shares.get("core")).toBe(1);
      expect(Math.min(...shares.values())).toBe(1);
      expect([...shares.values()].reduce((sum, share) => sum + share)).toBeLessThan(remaining);
    }
  });
});
