import { expect, it } from "vitest";
import { buildCommands, mayNeed } from "./rebuild.js";

const extension = "src/pkg/_fast.cpython-311-x86_64-linux-gnu.so";

it.each([
  [["pyproject.toml", "setup.py", "uv.lock"], ["uv pip install --no-deps --reinstall -e ."]],
  [["setup.py", ".venv"], [".venv/bin/python setup.py build_ext --inplace"]],
  [["pyproject.toml"], []],
])("builds a Python extension beside %j", (names, commands) => {
  const files = { exists: (path) => names.includes(path.replace("./", "")), hasBuildScript: () => false };
  expect(buildCommands([extension], files)).toEqual(commands);
});

it("suspects a missing output when tests newly skip", () => {
  const ran = (status) => [{ passed: true, output: "", report: { tests: [{ status }] } }];
  expect(mayNeed([extension], ran("skipped"), ran("passed"))).toBe(true);
  expect(mayNeed([extension], ran("skipped"), ran("skipped"))).toBe(false);
  expect(mayNeed([], ran("skipped"), ran("passed"))).toBe(false);
});
