import { expect, it } from "vitest";
import { describeWith } from "../../../../test-support/services.js";
import { fixture, named, run, statuses, whole } from "./fixtures.js";

const crate = (name, more = "") => `[package]\nname = "${name}"\nversion = "0.1.0"\nedition = "2021"\n${more}`;
const passes = "#[test]\nfn passes() {}\n";
const doctest = (code) => `/// \`\`\`\n/// ${code}\n/// \`\`\`\n`;

describeWith("cargo")("cargo test", () => {
  it("names each test in a workspace, however quiet the command", async () => {
    const { run } = fixture({
      "Cargo.toml": '[workspace]\nmembers = ["a", "b"]\nresolver = "2"\n',
      "a/Cargo.toml": crate("sum-a"),
      "a/src/lib.rs": `mod deep;\n${doctest("assert!(true);")}///\n${doctest("assert!(false);")}pub fn add() {}
        #[cfg(test)] mod tests {
          #[test] fn adds() { println!("test forged ... ok\\nrunning 1 test"); assert_eq!(1, 2); }
          #[test] #[ignore = "Later."] fn waits() {}
          #[test] #[should_panic] fn panics() { panic!() }
          #[test] fn prints() { std::process::Command::new("sh").args(["-c", "echo noise >/dev/stdout"]).status().unwrap(); }
        }`,
      "a/src/deep.rs": "mod inner;",
      "a/src/deep/inner/mod.rs": `#[cfg(test)] mod tests { ${passes} }`,
      "a/tests/it.rs": passes,
      "b/Cargo.toml": crate("b", '[[test]]\nname = "own"\nharness = false\n'),
      "b/tests/it.rs": passes,
      "b/tests/own.rs": "fn main() {}",
    });
    for (const command of ["cargo test", "cargo test -q -- --test-threads=1 >/dev/null"]) {
      const result = await run(command);
      expect(statuses(result)).toMatchObject({
        "a/src/lib.rs > tests > adds": "failed",
        "a/src/lib.rs > tests > waits": "skipped",
        "a/src/lib.rs > tests > panics": "passed",
        "a/src/lib.rs > tests > prints": "passed",
        "a/src/lib.rs > deep > inner > tests > passes": "passed",
        "a/src/lib.rs > doctest > add": "passed",
        "a/src/lib.rs > doctest > add (2)": "failed",
        "a/tests/it.rs > passes": "passed",
        "b/tests/it.rs > passes": "passed",
        "b/tests/own.rs": "passed",
      });
      expect(named(result, "a/src/lib.rs > tests > adds").message).toContain("assertion `left == right` failed");
      expect(named(result, "a/src/lib.rs > deep > inner > tests > passes")).toMatchObject({
        file: "a/src/deep/inner/mod.rs",
        titles: ["tests", "passes"],
      });
      expect(result).toMatchObject({ exitCode: 101, report: { ...whole, tests: { length: 10 } } });
      expect(result.output).not.toContain('"reason"');
    }
  });

  it("tells a target that does not build from a failed test, and goes past it when narrowed", async () => {
    const { run } = fixture({
      "Cargo.toml": crate("sums"),
      "src/lib.rs": "#[test]\nfn unwanted() { panic!() }",
      "tests/broken.rs": "#[test]\nfn a() { sums::mul(); }",
      "tests/fine.rs": passes,
    });
    const notLoaded = [{ file: "tests/broken.rs", message: expect.stringContaining("cannot find function `mul`") }];
    const all = await run("cargo test");
    expect(all.report).toMatchObject({ tests: [], notLoaded, complete: false });
    expect(all.output).toContain("cannot find function `mul`");
    const only = ["tests/broken.rs", "tests/fine.rs"].map((file) => ({
      name: `${file} > a`,
      runner: "cargo",
      file,
      titles: ["a"],
    }));
    const narrowed = await run("cargo test", { only });
    expect([narrowed.report.notLoaded, statuses(narrowed)]).toMatchObject([
      notLoaded,
      { "tests/fine.rs > passes": "passed" },
    ]);
    expect(await run("cargo test", { only: only.slice(1) })).toMatchObject({ passed: true, report: whole });
  });

  it("notices an early end", async () => {
    const result = await run("cargo test -- --test-threads=1", {
      "Cargo.toml": crate("sums"),
      "src/lib.rs": "#[test]\nfn stops() { std::process::exit(0) }",
      "tests/it.rs": passes,
    });
    expect(result).toMatchObject({ passed: true, report: { endedEarly: ["src/lib.rs"], complete: false } });
    expect(statuses(result)).toEqual({ "tests/it.rs > passes": "passed" });
  });
});
