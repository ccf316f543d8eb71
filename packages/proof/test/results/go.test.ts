import { expect, it } from "vitest";
import { describeWith } from "../../../../test-support/services.js";
import { fixture, named, run, statuses, whole } from "./fixtures.js";

const module = { "go.mod": "module example.test/m\n\ngo 1.19\n" };
const source = (body, ...imports) =>
  `package p\nimport (${["testing", ...imports].map((name) => `"${name}"`).join(";")})\n${body}\n`;
const passes = source("func TestPasses(t *testing.T) {}");
const fails = source("func TestFails(t *testing.T) { t.Fail() }");

describeWith("go")("go test", () => {
  const sums = {
    ...module,
    "sum/sum_test.go": source(
      `func TestSum(t *testing.T) {
        t.Run("positive", func(t *testing.T) { fmt.Print("noise without a line end") })
        t.Run("positive", func(t *testing.T) { t.Parallel() })
        t.Run("a/b", func(t *testing.T) { t.Errorf("got %d", 3) })
      }\nfunc TestOwn(t *testing.T) { t.Run("fine", func(t *testing.T) {}); t.Fatal("own") }`,
      "fmt",
    ),
    "sum/more_test.go": source("func TestLater(t *testing.T) { t.Skip() }"),
    "untested/a.go": "package p\n",
    "empty/a_test.go": "package p\n",
    "a_test.go": passes,
    Makefile: "GO = go\ntest:\n\t$(GO) vet ./...\n\t$(GO) test $$(go list ./...) >/dev/null\n",
  };

  it.each(["go test ./...", "make test", "go test -json ./..."])("names each test under %s", async (command) => {
    const result = await run(command, sums);
    expect(statuses(result)).toEqual({
      "example.test/m > TestPasses": "passed",
      "example.test/m/sum > TestLater": "skipped",
      "example.test/m/sum > TestSum > positive": "passed",
      "example.test/m/sum > TestSum > positive#01": "passed",
      "example.test/m/sum > TestSum > a/b": "failed",
      "example.test/m/sum > TestOwn > fine": "passed",
      "example.test/m/sum > TestOwn": "failed",
    });
    expect(named(result, "example.test/m/sum > TestSum > a/b")).toMatchObject({
      file: "sum/sum_test.go",
      titles: ["TestSum", "a/b"],
      message: expect.stringMatching(/^sum_test.go:\d+: got 3$/),
    });
    expect(named(result, "example.test/m > TestPasses").file).toBe("a_test.go");
    expect(result).toMatchObject({ passed: false, report: whole });
    if (command === "go test ./...") expect(result.output).toMatch(/^ok {2}\texample.test\/m\t.*got 3/s);
    if (command === "go test ./...") expect(result.output).not.toMatch(/=== |PASS|"Action"/);
  });

  it("tells a package that does not build or start from a failed test, and narrows a run", async () => {
    const { run } = fixture({
      ...module,
      "broken/a_test.go": source("func TestA(t *testing.T) { Mul() }"),
      "crashes/a_test.go": `${passes}func init() { panic("At the start.") }`,
      "fine/a_test.go": passes,
    });
    const all = await run("go test ./...");
    expect(all.report).toMatchObject({
      tests: [{ status: "passed" }],
      notLoaded: [
        { name: "example.test/m/broken", message: expect.stringContaining("undefined: Mul") },
        { name: "example.test/m/crashes", message: expect.stringContaining("At the start.") },
      ],
      complete: false,
    });
    expect(all.output).toContain("undefined: Mul");
    const narrowed = await run("go test ./...", { only: all.report.tests });
    expect(narrowed).toMatchObject({ passed: true, report: { ...whole, tests: all.report.tests } });
  });

  it("notices an early end, and lists a test that ends the program as failed", async () => {
    const result = await run("go test ./...", {
      ...module,
      "main/a_test.go": source("func TestMain(m *testing.M) { os.Exit(0) }\nfunc TestA(t *testing.T) {}", "os"),
      "raw/a_test.go": source("func TestA(t *testing.T) { syscall.Exit(0) }", "syscall"),
      "fatal/a_test.go": source('func TestA(t *testing.T) { log.Fatal("Stop.") }', "log"),
      "panics/a_test.go": source('func TestA(t *testing.T) { t.Run("b", func(t *testing.T) { panic("Boom.") }) }'),
    });
    expect(result.report).toMatchObject({ endedEarly: ["example.test/m/main", "example.test/m/raw"], complete: false });
    expect(named(result, "example.test/m/fatal > TestA").message).toContain("Stop.");
    expect(named(result, "example.test/m/panics > TestA > b").message).toContain("panic: Boom.");
  });

  it("is not complete after -failfast, and leaves go's other commands alone", async () => {
    const { run } = fixture({ ...module, "a_test.go": fails, "b_test.go": passes });
    expect((await run("go test -failfast")).report).toMatchObject({ endedEarly: [], complete: false });
    expect(await run("go list")).toEqual({ command: "go list", passed: true, exitCode: 0, output: "example.test/m\n" });
  });

  it("takes no pass from the cache, and leaves alone a go test that a test starts", async () => {
    const body = 'func TestA(t *testing.T) { if exec.Command("sh", "script").Run() != nil { t.Fail() } }';
    const { run, write } = fixture({
      ...module,
      "a_test.go": source(body, "os/exec"),
      "inner/a_test.go": passes,
      script: "go test ./inner",
    });
    expect(statuses(await run("go test ."))).toEqual({ "example.test/m > TestA": "passed" });
    write({ script: "exit 1" });
    expect(statuses(await run("go test ."))).toEqual({ "example.test/m > TestA": "failed" });
  });
});
