import { expect, it } from "vitest";
import { describeWith } from "../../../../test-support/services.js";
import { fixture, named, statuses, whole } from "./fixtures.js";

const project = (more = "") =>
  fixture({
    "a.test.js": 'require("node:test")("inner");',
    "CMakeLists.txt": `cmake_minimum_required(VERSION 3.20)
project(sums NONE)
enable_testing()
add_test(NAME sum.adds COMMAND node \${CMAKE_SOURCE_DIR}/a.test.js)
add_test(NAME "sum fails" COMMAND sh -c "echo got 3; exit 1")
add_test(NAME skips COMMAND sh -c "exit 77")
add_test(NAME disabled COMMAND true)
set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(disabled PROPERTIES DISABLED TRUE)
${more}`,
  });

describeWith("cmake")("ctest", () => {
  it.each(["ctest --test-dir build", "cd build && ctest -Q -j 2", "make -C build test"])(
    "names each test under %s",
    async (command) => {
      const result = await project().run(`cmake -B build && ${command}`);
      expect(statuses(result)).toEqual({
        "sum.adds": "passed",
        "sum fails": "failed",
        skips: "skipped",
        disabled: "skipped",
      });
      expect(named(result, "sum fails")).toMatchObject({ runner: "ctest", message: "got 3" });
      expect(result.report).toMatchObject(whole);
    },
  );

  it("tells a missing program from a failed test, narrows a run, and sees a stop at the first failure", async () => {
    const { run } = project("add_test(NAME missing COMMAND nowhere)");
    const all = await run("cmake -B build && ctest --test-dir build");
    expect(all.report).toMatchObject({ notLoaded: [{ name: "missing" }], complete: false });
    const only = [named(all, "sum.adds")];
    expect(await run("ctest --test-dir build", { only })).toMatchObject({ passed: true, report: { tests: only } });
    expect((await run("ctest --test-dir build --stop-on-failure")).report).toMatchObject({ ...whole, complete: false });
  });
});
