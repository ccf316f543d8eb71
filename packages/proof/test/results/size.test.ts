import { describe, expect, it } from "vitest";
import { describeWith } from "../../../../test-support/services.js";
import { run, whole } from "./fixtures.js";

describe("a large run", () => {
  it("keeps the end of one endless line", async () => {
    const { output } = await run("head -c 50000000 /dev/zero | tr '\\0' x; echo end", {});
    expect(output).toBe(`${"x".repeat(16 * 1024 - 4)}end\n`);
  });

  it("numbers 20,000 tests of one name in a report that holds much output", async () => {
    const printed = `<system-out><![CDATA[${"noise ".repeat(100)}]]></system-out>`;
    const source = `<testsuite>${`<testcase name="a">${printed}</testcase>`.repeat(20_000)}</testsuite>`;
    const { report } = await run({ run: "cp source out.xml", report: "out.xml" }, { source });
    expect([report.tests.length, report.tests.at(-1).name, report.complete]).toEqual([20_000, "a (20000)", true]);
  });

  describeWith("go")("of go test", () => {
    it("keeps the start and the end of what a failed test printed", async () => {
      const body = 't.Log("first"); for i := 0; i < 20000; i++ { t.Log("noise") }; t.Error("last")';
      const { report } = await run("go test", {
        "go.mod": "module m\n",
        "a_test.go": `package p\nimport "testing"\nfunc TestA(t *testing.T) { ${body} }`,
      });
      expect(report).toMatchObject({ ...whole, tests: [{ message: expect.stringMatching(/first.{0,2000}last$/s) }] });
    });
  });
});
