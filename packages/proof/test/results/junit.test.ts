import { describe, expect, it } from "vitest";
import { fixture, named, run, statuses, whole } from "./fixtures.js";

const report = `\ufeff<?xml version="1.0"?>\r
<testsuites><testsuite name="outer"><testsuite name="Cart">
  <testcase name="adds &amp; rounds" file="cart.rb"/>
  <testcase name="adds &amp; rounds" file="cart.rb"><system-out><![CDATA[</system-out><failure/>]]></system-out></testcase>
  <testcase classname="Tax" name="007"><failure type="TypeError" message="1 &lt; 2&#10;">at <![CDATA[a &amp; b]]></failure></testcase>
  <testcase name="crashes"><error/></testcase>
  <testcase name="waits"><skipped/></testcase>
</testsuite></testsuite></testsuites>`;
const files = { "cart.rb": "", "source.txt": report };
const writes = { run: "mkdir -p out && cp source.txt out/a.xml", report: "out/*.xml" };

describe("a declared JUnit report", () => {
  it("gives each test's result", async () => {
    const result = await run(writes, files);
    expect(statuses(result)).toEqual({
      "cart.rb > Cart > adds & rounds": "passed",
      "cart.rb > Cart > adds & rounds (2)": "passed",
      "Tax > 007": "failed",
      "Cart > crashes": "failed",
      "Cart > waits": "skipped",
    });
    expect(named(result, "Tax > 007")).toMatchObject({ runner: "junit", message: "TypeError: 1 < 2\n\nat a &amp; b" });
    expect(result).toMatchObject({ command: writes.run, report: whole });
  });

  it("is not complete if another command could have followed the failure", async () => {
    const result = await run({ ...writes, run: `${writes.run} && false && ls` }, files);
    expect(result.report.complete).toBe(false);
  });

  it("is never read from an earlier run", async () => {
    const { run } = fixture(files);
    await run(writes);
    expect((await run(writes)).report.tests).toHaveLength(5);
    const failure = { name: "out/*.xml", message: expect.stringContaining("wrote no file") };
    expect((await run({ ...writes, run: "true" })).report).toMatchObject({
      tests: [],
      notLoaded: [failure],
      complete: false,
    });
  });

  it.each([report.slice(0, -30), "<html/>", ""])("is a load failure if it is damaged (%#)", async (text) => {
    const result = await run(writes, { "source.txt": text });
    expect(result.report).toMatchObject({ tests: [], notLoaded: [{ name: "out/a.xml" }], complete: false });
  });

  it("stands beside the tests of a known runner", async () => {
    const result = await run(
      { ...writes, run: `node --test && ${writes.run}` },
      { ...files, "a.test.js": 'require("node:test")("waits");' },
    );
    expect(result.report.tests.map(({ runner }) => runner)).toEqual(["node", ...Array(5).fill("junit")]);
  });
});
