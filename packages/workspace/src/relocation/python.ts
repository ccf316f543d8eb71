// An editable install in an environment outside the checkout names the checkout, and no copy of it can be rewritten.
// Python runs a module named `sitecustomize` as it starts, and this one sends such imports to the worktree.

import { dirname } from "node:path";
import type { Slot } from "../worktree/slot.js";

const HOOK = `
import os, re, sys

HERE = os.path.dirname(__file__)
# An install that ran in another worktree has left that one's path in the environment.
ELSEWHERE = re.compile("(%s/[^/]+%s|%s)(/|$)" % (re.escape(POOL), re.escape(IN_SLOT), re.escape(CHECKOUT)))


def moved(path):
    if not isinstance(path, str) or not os.path.isabs(path):
        return path
    real = os.path.realpath(path)
    found = ELSEWHERE.match(real)
    if not found or found.group(1) == WORKTREE:
        return path
    if found.group(1) == CHECKOUT and any((real + "/").startswith(folder + "/") for folder in STAYING):
        return path
    return WORKTREE + real[found.end(1) :]


def move_installs():
    before = list(sys.path)
    sys.path[:] = map(moved, before)
    # Python has passed over the folders that a sandbox hides.
    for folder in before:
        if folder.endswith("-packages") and os.path.isdir(folder):
            for name in sorted(name for name in os.listdir(folder) if name.endswith(".pth")):
                try:
                    with open(os.path.join(folder, name), "rb") as file:
                        lines = os.fsdecode(file.read()).splitlines()
                except OSError:
                    continue
                sys.path.extend(moved(line) for line in lines if moved(line) not in [line] + sys.path)
    any_moved = sys.path != before
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            for key, path in getattr(module, "MAPPING", {}).items():
                module.MAPPING[key] = moved(path)
                any_moved = any_moved or moved(path) != path
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = map(moved, paths)
    return any_moved


def path_hook(path):
    if moved(path) == path:
        raise ImportError(path)
    import pkgutil

    return pkgutil.get_importer(moved(path))


class Finder:
    """Asks the other finders, and moves what they find in the checkout."""

    @classmethod
    def find_spec(cls, name, path=None, target=None):
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            if not hasattr(finder, "find_spec"):
                return None
            spec = finder.find_spec(name, path, target)
            if spec is None:
                continue
            if moved(spec.origin) == spec.origin:
                return spec
            if not os.path.exists(moved(spec.origin)):
                raise ModuleNotFoundError("No module named %r" % name, name=name)
            from importlib.util import spec_from_file_location

            own = spec_from_file_location(name, moved(spec.origin))
            if spec.submodule_search_locations is not None:
                own.submodule_search_locations = list(map(moved, spec.submodule_search_locations))
            return own


def reach_children():
    """A test may start Python with variables of its own."""
    import subprocess

    start = subprocess.Popen.__init__

    def with_hook(self, *args, **options):
        env = options.get("env")
        if env is not None and b"PYTHONPATH" not in list(env):
            others = os.fsdecode(env.get("PYTHONPATH", ""))
            options["env"] = dict(env, PYTHONPATH=HERE + (others and ":" + others))
        start(self, *args, **options)

    subprocess.Popen.__init__ = with_hook


sys.path[:] = [path for path in sys.path if path != HERE]
if sys.version_info >= (3, 6):
    if move_installs():
        reach_children()
    sys.path_hooks.insert(0, path_hook)
    sys.meta_path.insert(0, Finder)

# The environment may have a module of this name too.
this = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = this
`;

export function pythonHook(options: { checkout: string; slot: Slot; staying: readonly string[] }): string {
  const { checkout, slot, staying } = options;
  const values = {
    CHECKOUT: checkout,
    WORKTREE: slot.root,
    POOL: dirname(slot.folder),
    IN_SLOT: slot.root.slice(slot.folder.length),
    STAYING: staying,
  };
  const lines = Object.entries(values).map(([name, value]) => `${name} = ${JSON.stringify(value)}\n`);
  return `# coding: utf-8\n${lines.join("")}${HOOK}`;
}
