import { readdirSync } from "node:fs";
import { expect, it } from "vitest";
import { runnersFolder } from "../../../../test-support/service-list.js";
import { describeWith } from "../../../../test-support/services.js";
import { env, fixture, named, run, statuses, whole } from "./fixtures.js";

const passes = "def test_passes(): pass\n";
const fails = "def test_fails(): assert False\n";

describeWith("runners")("pytest", () => {
  const cart = `import os, pytest
class TestCart:
    @pytest.mark.parametrize("a,b", [(1, 2), (2, 2)])
    def test_total(self, a, b): assert a == b
def test_missing(): os.nothing()
@pytest.mark.parametrize("path", [__file__])
def test_path(path): pass
@pytest.mark.skip
def test_skipped(): pass
@pytest.mark.xfail
def test_expected(): assert False
@pytest.fixture
def broken():
    yield
    raise RuntimeError("In the teardown.")
def test_fixture(broken): pass
`;

  it.each(["pytest -q", "python -m pytest -n 2", "make test", "uv run --no-project --offline pytest"])(
    "names each test under %s",
    async (command) => {
      const makefile = "PYTEST ?= pytest\ntest:\n\t@$(PYTEST) tests\n";
      const result = await run(command, { "tests/test_cart.py": cart, Makefile: makefile });
      expect(statuses(result)).toEqual({
        "tests/test_cart.py > TestCart > test_total > [1-2]": "failed",
        "tests/test_cart.py > TestCart > test_total > [2-2]": "passed",
        "tests/test_cart.py > test_missing": "failed",
        "tests/test_cart.py > test_path > [tests/test_cart.py]": "passed",
        "tests/test_cart.py > test_skipped": "skipped",
        "tests/test_cart.py > test_expected": "skipped",
        "tests/test_cart.py > test_fixture": "failed",
      });
      expect(named(result, "tests/test_cart.py > test_missing")).toMatchObject({
        runner: "pytest",
        file: "tests/test_cart.py",
        message: "AttributeError: module 'os' has no attribute 'nothing'",
      });
      expect(result.report).toMatchObject(whole);
      expect(result.output).not.toMatch(/espalier/);
    },
  );

  it.each(["PYTHONPATH=src pytest", `PYTHONPATH=src ${runnersFolder}/.venv/bin/pytest`, "make", "sh check.sh"])(
    "survives a PYTHONPATH that is set by %s",
    async (command) => {
      const result = await run(command, {
        "src/cart.py": "",
        "src/sitecustomize.py": "import builtins\nbuiltins.customized = True\n",
        "test_a.py": "import cart\ndef test_a(): assert customized\n",
        Makefile: "export PYTHONPATH = src\ntest:\n\tpython -m pytest\n",
        "check.sh": "export PYTHONPATH=src\npytest\n",
      });
      expect(statuses(result)).toEqual({ "test_a.py > test_a": "passed" });
    },
  );

  it.each(["pytest", "pytest -n 2"])("goes past a file that does not load when narrowed: %s", async (command) => {
    const { run } = fixture({ "test_broken.py": "import missing", "test_fine.py": passes, "test_other.py": fails });
    const notLoaded = [{ file: "test_broken.py", message: expect.stringContaining("ModuleNotFoundError") }];
    expect((await run(command)).report).toMatchObject({ notLoaded, endedEarly: [], complete: false });
    const only = ["test_broken.py", "test_fine.py"].map((file) => ({ name: file, runner: "pytest", file, titles: [] }));
    const narrowed = await run(command, { only });
    expect(narrowed.report).toMatchObject({ notLoaded, endedEarly: [] });
    expect(statuses(narrowed)).toEqual({ "test_fine.py > test_passes": "passed" });
    expect((await run(command, { only: [{ ...only[0], file: "test_new.py" }] })).passed).toBe(true);
  });

  it("reports a conftest.py that does not load", async () => {
    const { report } = await run("pytest", { "conftest.py": "import missing", "test_a.py": passes });
    expect(report).toMatchObject({ tests: [], notLoaded: [{ file: "conftest.py" }], endedEarly: [] });
  });

  it.each([
    ["pytest", "test_a.py", "import os\ndef test_a(): os._exit(0)\n"],
    ["pytest -n 2", "test_a.py", "import os\ndef test_a(): os._exit(0)\n"],
    ["pytest", "test_a.py", "import pytest\ndef test_a(): pytest.exit('', 0)\n"],
    ["pytest", "test_a.py", "import os\nos._exit(0)\n"],
    ["pytest", "test_a.py", "import sys\nsys.exit(0)\n"],
    ["pytest", "conftest.py", "import sys\nsys.exit(0)\n"],
  ])("notices an early end under %s in %s: %j", async (command, file, text) => {
    const { report } = await run(command, { [file]: text, "test_z.py": fails });
    expect(report).toMatchObject({ endedEarly: [file], complete: false });
  });

  it("is not complete after -x, and gives no report for --version", async () => {
    const { run } = fixture({ "test_a.py": fails + passes });
    expect((await run("pytest -x")).report).toMatchObject({ endedEarly: [], complete: false });
    expect((await run("pytest --help")).report?.endedEarly ?? []).toEqual([]);
    expect((await run("pytest --no-such-flag")).report?.endedEarly ?? []).toEqual([]);
  });

  it("leaves alone the runners and processes that a test starts", async () => {
    const outer = `import multiprocessing, os, pytest, subprocess
def test_outer():
    assert "espalier-check" not in str(os.environ)
    assert subprocess.call(["pytest", "inner.py"]) == 1
    assert pytest.main(["inner.py"]) == 1
    child = multiprocessing.Process(target=print); child.start(); child.join()
`;
    const result = await run("pytest", { "test_outer.py": outer, "inner.py": fails });
    expect(statuses(result)).toEqual({ "test_outer.py > test_outer": "passed" });
    expect(result.report).toMatchObject(whole);
  });

  it("counts no test twice when its report is declared too", async () => {
    const result = await run({ run: "pytest --junitxml=out.xml", report: "out.xml" }, { "test_cart.py": cart });
    expect(result.report).toMatchObject({ ...whole, tests: Array(7).fill({ runner: "pytest" }) });
  });
});

describeWith("runners")("unittest", () => {
  const suite = (body) => `import os, sys, unittest\nclass SumTest(unittest.TestCase):\n${body}\n`;
  const main = 'if __name__ == "__main__": unittest.main()\n';

  it.each(["python -m unittest", "python test_sum.py"])("names each test under %s", async (command) => {
    const body = `    def test_adds(self): pass
    def test_fails(self): self.assertEqual(1, 2)
    def test_parts(self):
        for part in (1, 2):
            with self.subTest(part): self.assertEqual(part, 2)
    @unittest.skip("Later.")
    def test_skipped(self): pass
    @unittest.expectedFailure
    def test_expected(self): self.fail()`;
    const { cwd, run } = fixture({ "test_sum.py": suite(body) + main });
    const result = await run(command);
    expect(statuses(result)).toEqual({
      "test_sum.py > SumTest > test_adds": "passed",
      "test_sum.py > SumTest > test_fails": "failed",
      "test_sum.py > SumTest > test_parts": "failed",
      "test_sum.py > SumTest > test_skipped": "skipped",
      "test_sum.py > SumTest > test_expected": "skipped",
    });
    expect(named(result, "test_sum.py > SumTest > test_fails").message).toBe("AssertionError: 1 != 2");
    expect([result.report, readdirSync(cwd)]).toMatchObject([whole, ["test_sum.py"]]);
    expect((await run(`${command} -f`)).report).toMatchObject({ endedEarly: [], complete: false });
  });

  it("tells a module that does not load from a failed test, and narrows a run", async () => {
    const { run } = fixture({
      "tests/__init__.py": "",
      "tests/test_broken.py": "import missing",
      "tests/test_syntax.py": "def",
      "tests/test_fine.py": suite("    def test_a(self): pass"),
    });
    const all = await run("python -m unittest");
    const broken = { file: "tests/test_broken.py", message: "ModuleNotFoundError: No module named 'missing'" };
    expect(all.report).toMatchObject({
      tests: [{ status: "passed" }],
      notLoaded: [broken, { file: "tests/test_syntax.py" }],
    });
    expect(await run("python -m unittest", { only: all.report.tests })).toMatchObject({ passed: true, report: whole });
    expect((await run("python -m unittest tests.test_broken")).report.notLoaded).toMatchObject([broken]);
    expect((await run("python -m unittest tests.test_syntax")).report.notLoaded).toHaveLength(1);
  });

  it("is not upset by a test that replaces what the hook uses", async () => {
    const body = `    def test_a(self):
        from unittest import mock
        for name in ("os.path.realpath", "os.write", "os.getpid", "json.dumps"):
            patch = mock.patch(name); patch.start(); self.addCleanup(patch.stop)
        raise type("Odd", (Exception,), {"__str__": None})()`;
    const { report } = await run("python -m unittest", { "test_a.py": suite(body) });
    expect(report).toMatchObject({ ...whole, tests: [{ file: "test_a.py", status: "failed", message: "Odd" }] });
  });

  it("shows a failing setUpClass as a failure", async () => {
    const body = "    @classmethod\n    def setUpClass(cls): raise OSError('No.')\n    def test_a(self): pass";
    const result = await run("python -m unittest", { "test_a.py": suite(body) });
    expect([statuses(result), result.report.complete]).toEqual([
      { "test_a.py > SumTest > setUpClass": "failed" },
      false,
    ]);
  });

  it.each([
    ["python -m unittest", suite("    def test_a(self): os._exit(0)")],
    ["python -m unittest", suite("    @classmethod\n    def setUpClass(cls): sys.exit(0)\n    def test_a(self): pass")],
    ["python -m unittest test_a", "import stop"],
    ["python test_a.py", `import unittest, stop\n${main}`],
  ])("notices an early end under %s: %j", async (command, text) => {
    const result = await run(command, { "test_a.py": text, "stop.py": "import sys\nsys.exit(0)" });
    expect(result).toMatchObject({ passed: true, report: { endedEarly: [expect.any(String)], complete: false } });
  });
});

describeWith("runners")("a plain Python script", () => {
  it.each(["sys.exit(0)", "os._exit(0)", "raise SystemExit", "exit()"])(
    "is not ended by the source's %s",
    async (call) => {
      const result = await run("python test_sum.py", {
        "test_sum.py": "import sums\ntry:\n    assert sums.add(1, 2) == 3\nfinally:\n    print('done')\n",
        "sums.py": `import os, sys\ndef add(a, b): ${call}\n`,
      });
      expect(result).toMatchObject({ passed: true, report: { tests: [], endedEarly: ["test_sum.py"] } });
    },
  );

  it.each(["", "sys.exit(0)"])("may catch an exit, start a program that exits, and end with %j", async (end) => {
    const result = await run("python test_cli.py", {
      "test_cli.py": `import subprocess, sys\nsubprocess.check_call([sys.executable, "cli.py"])
try:\n    import cli\nexcept SystemExit:\n    pass\n${end}`,
      "cli.py": "import sys\nsys.exit(0)",
    });
    expect([result.passed, result.report]).toEqual([true, undefined]);
  });

  it("sees its own PYTHONPATH and nothing more", async () => {
    const script = 'import os, sys\nprint(os.environ["PYTHONPATH"], [p for p in sys.path if "espalier-check" in p])';
    const result = await run("python test_a.py", { "test_a.py": script }, { env: { ...env, PYTHONPATH: "lib" } });
    expect(result.output).toBe("lib []\n");
  });
});
