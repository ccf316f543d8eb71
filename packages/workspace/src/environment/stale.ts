// Decides which ignored files were built from code that a commit has changed. A check that builds makes them again, and
// one that does not must not test them in place of the commit's code.

import { ancestorsOf, type BytePath, nameOf, parentOf } from "../paths.js";

/** How a commit differs from the checkout in which the ignored files were built. */
export interface SourceChanges {
  /** Added, modified and deleted files. */
  changed: readonly BytePath[];
  deleted: readonly BytePath[];
}

/** An ignored file or folder that is no installed package. */
export interface Ignored {
  path: BytePath;
  /** The files at or below it. */
  files: readonly BytePath[];
}

export interface OutputFacts {
  /** Whether a folder holds a build's settings, so that it cannot be left out whole. */
  isConfigured(folder: BytePath): boolean;
  /** Whether a file is a compiled program. */
  isProgram(file: BytePath): boolean;
  /** The first lines of a file, where a generator names its input. */
  headOf(file: BytePath): string;
}

const PROSE = /\.(md|rst|adoc)$|(^|\/)(LICEN[CS]E|NOTICE|AUTHORS|CHANGES|CHANGELOG)(\.txt)?$/i;
const COMPILED_ALONE = /\.(c|cc|cpp|cxx|m|mm|s|f|f90|cu)$/i;
const NATIVE_SOURCE =
  /\.(c|cc|cpp|cxx|m|mm|s|f|f90|cu|h|hh|hpp|hxx|inc|inl|ipp|def|rs|go|zig|swift|pyx|pxd|cs|fs|hs|ml|y|l|cmake|mk|gyp)$|(^|\/)(CMakeLists\.txt|(GNU)?[Mm]akefile|meson\.build|Cargo\.(toml|lock)|go\.mod)$/i;
const NATIVE_OUTPUT = /\.(so(\.\d+)*|a|dylib|dll|exe|node|wasm|pyd|rlib)$/;
const JVM_SOURCE = /\.(java|kt|kts|scala|groovy|clj|gradle)$|(^|\/)(pom\.xml$|src\/[^/]+\/resources\/)/;
const SCRIPT_OUTPUT = /\.([cm]?js|d\.[cm]?ts|css|py)$/;
const OUTPUT_FOLDER =
  /^[._]?(dist|build|built|out|output|lib|bin|esm?|cjs|umd|types|compiled|bundle|gen|generated)([-_.].*)?$/;
const GENERATED = /\.([cm]?[jt]sx?|css|py|pyi|go|rs|rb|php|java|class|c|cc|cpp|h|hpp|mo|qm)$/;

const stemOf = (path: BytePath): string => nameOf(path).replace(/(?!^)\..*/s, "");
const matching = (paths: readonly BytePath[], pattern: RegExp): BytePath[] =>
  paths.filter((path) => pattern.test(path));

export const isNamedAsOutput = (path: BytePath): boolean =>
  OUTPUT_FOLDER.test(nameOf(path)) || NATIVE_OUTPUT.test(path);

/** The ignored files and folders to leave out of a worktree of the commit. None lies inside another. */
export function staleOutputs(ignored: readonly Ignored[], changes: SourceChanges, facts: OutputFacts): BytePath[] {
  const changed = changes.changed.filter((path) => !PROSE.test(path));
  if (changed.length === 0) return [];
  const native = matching(changed, NATIVE_SOURCE);
  const jvm = matching(changed, JVM_SOURCE);
  const deletedJvm = matching(changes.deleted, JVM_SOURCE).length > 0;
  // Make compares an object with its own source, but often knows nothing of the headers and flags.
  const staleObjects = native.some((path) => !COMPILED_ALONE.test(path));
  const isGeneratedFromChange = generatedFrom(changed, facts);
  const python = new Set(
    matching(changed, /\.py$/).map((path) => `${parentOf(`/${path}`)}/__pycache__/${stemOf(path)}`),
  );

  return ignored.flatMap(({ path, files }) => {
    const folders = [...new Set(files.flatMap(ancestorsOf))].filter((folder) => folder.length >= path.length);
    const configured = folders.filter((folder) => facts.isConfigured(folder));
    const isManaged = (file: BytePath): boolean =>
      /(^|\/)(target|classes)\//.test(file) || configured.some((folder) => file.startsWith(`${folder}/`));
    const holdsScripts = files.some((file) => SCRIPT_OUTPUT.test(file) && !isManaged(file));
    const isOutputFolder = folders.length > 0 && OUTPUT_FOLDER.test(nameOf(path)) && configured.length === 0;
    if (isOutputFolder && holdsScripts && changed.length > jvm.length) return [path];
    if (deletedJvm && files.some((file) => file.endsWith(".class"))) return [path];

    return files.filter((file) => {
      // Python trusts bytecode whose source has the same size and the same time, to the second.
      if (file.endsWith(".pyc")) return python.has(`${parentOf(`/${file}`)}/${stemOf(file)}`);
      if (/\.(jar|war)$/.test(file)) return jvm.length > 0 && /(^|\/)(target|build|out|dist)\//.test(file);
      if (/\.(o|obj)$/.test(file)) return staleObjects && !isManaged(file);
      if (NATIVE_OUTPUT.test(file)) return native.length > 0;
      if (native.length > 0 && facts.isProgram(file)) return true;
      // An incremental compiler would not write again what its record says is there.
      if (file.endsWith(".tsbuildinfo")) return true;
      return GENERATED.test(file) && !isManaged(file) && isGeneratedFromChange(file);
    });
  });
}

/** A generated file is named after its input, as `user_pb2.py` is after `user.proto`, or names it in its first lines. */
function generatedFrom(changed: readonly BytePath[], { headOf }: OutputFacts): (file: BytePath) => boolean {
  const names = new Set(changed.map(nameOf));
  const kindOf = (path: BytePath): string => path.slice(path.lastIndexOf("."));
  const kinds = new Map<string, Set<string>>();
  for (const path of changed) kinds.set(stemOf(path), (kinds.get(stemOf(path)) ?? new Set()).add(kindOf(path)));
  return (file) => {
    const stem = stemOf(file).replace(/(_pb2?(_grpc)?|_grpc|_gen|_generated|\$.*)$/, "");
    const isDeclaration = /\.d\.[cm]?ts$/.test(file);
    if ([...(kinds.get(stem) ?? [])].some((kind) => isDeclaration || kind !== kindOf(file))) return true;
    const head = headOf(file);
    return /generated|do not edit/i.test(head) && (head.match(/[\w.-]*\w/g) ?? []).some((word) => names.has(word));
  };
}
