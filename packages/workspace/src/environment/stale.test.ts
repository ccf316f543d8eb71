import { expect, it } from "vitest";
import { staleOutputs } from "./stale.js";

const facts = {
  isConfigured: (folder) => folder === "build",
  isProgram: (file) => /(^|\/)tool$/.test(file),
  headOf: (file) => (file === "client.ts" ? "// Generated from api.yaml. Do not edit." : ""),
};
const ignored = Object.entries({
  dist: ["dist/a.js"],
  build: ["build/CMakeCache.txt", "build/tool", "build/a.o", "build/libx.so"],
  target: ["target/classes/A.class", "target/a.jar"],
  "pkg/__pycache__": ["pkg/__pycache__/a.cpython-311.pyc", "pkg/__pycache__/b.cpython-311.pyc"],
  "pkg/_version.py": [],
  "user_pb2.py": [],
  "client.ts": [],
  "de/app.mo": [],
  "old.o": [],
  ".python-version": [],
}).map(([path, files]) => ({ path, files: files.length > 0 ? files : [path] }));

it.each([
  ["README.md", []],
  ["src/a.ts", ["dist"]],
  ["pkg/a.py", ["dist", "pkg/__pycache__/a.cpython-311.pyc"]],
  ["proto/user.proto", ["dist", "user_pb2.py"]],
  ["api.yaml", ["dist", "client.ts"]],
  ["de/app.po", ["dist", "de/app.mo"]],
  ["a.c", ["dist", "build/tool", "build/libx.so"]],
  ["a.h", ["dist", "build/tool", "build/libx.so", "old.o"]],
  ["src/B.java", ["target/a.jar"]],
])("a change to %s makes %j stale", (path, stale) => {
  expect(staleOutputs(ignored, { changed: [path], deleted: [] }, facts)).toEqual(stale);
});

it("a deleted Java file takes the classes with it", () => {
  expect(staleOutputs(ignored, { changed: ["src/A.java"], deleted: ["src/A.java"] }, facts)).toEqual(["target"]);
});
