// What runs inside every Python process of a check, whatever its test runner. `events.ts` describes what it writes.

/** Python imports this as it starts. It waits for pytest or unittest to be imported, and guards a plain test script. */
export const pythonStartup = `import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))


def _load(name):
    """Runs a hook without the import system, which a runner may have changed by now."""
    if name not in sys.modules:
        module = sys.modules[name] = type(sys)(name)
        module.__file__ = os.path.join(HERE, name + ".py")
        with open(module.__file__) as source:
            exec(compile(source.read(), module.__file__, "exec"), module.__dict__)
    return sys.modules[name]


class _AfterImport:
    hooks = {"_pytest.config": "_espalier_pytest", "unittest": "_espalier_unittest"}

    def find_spec(self, name, path=None, target=None):
        hook = self.hooks.pop(name, None)
        if hook is None:
            return None
        import importlib.util

        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.hooks[name] = hook
        if spec is not None and hasattr(spec.loader, "exec_module") and not isinstance(spec.loader, type):
            run = spec.loader.exec_module

            def exec_module(module):
                run(module)
                if module.__name__ == name:
                    _load(hook).install(module)

            spec.loader.exec_module = exec_module
        return spec


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
if sys.version_info >= (3, 7) and _load("_espalier").install():
    sys.meta_path.insert(0, _AfterImport())

# This module hides the one that the installation or the project may have.
_this = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError as error:
    sys.modules["sitecustomize"] = _this
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
`;

export const pythonShared = String.raw`import os
import sys
from time import time

SCRATCH = os.path.dirname(os.path.dirname(__file__))
with open(os.path.join(SCRATCH, "python", "settings.txt"), encoding="utf-8") as source:
    # Literals only. Importing json here would take its name from a project's own module.
    SETTINGS = eval(source.read(), {})
ROOT = SETTINGS["root"]
active = None
count = 0


def leave_environment():
    """Takes the hooks out of the environment, so that whatever the tests start runs as it would by hand."""
    for name in ("PATH", "PYTHONPATH", "NODE_OPTIONS"):
        value = os.environ.get(name, "")
        if name == "NODE_OPTIONS":
            value = value.replace(SETTINGS["preload"], "").strip()
        else:
            value = ":".join(entry for entry in value.split(":") if not entry.startswith(SCRATCH))
        if value:
            os.environ[name] = value
        else:
            os.environ.pop(name, None)


class Session:
    def __init__(self, runner):
        global active, count
        from json import dumps

        leave_environment()
        if sys.gettrace() is _trace:
            sys.settrace(None)
        active, count = self, count + 1
        self.runner, self.ran = runner, False
        self.dumps, self.write, self.pid, self.file = dumps, os.write, os.getpid(), None
        name = "%d-%d-%d.events" % (time() * 1000, self.pid, count)
        self.descriptor = os.open(os.path.join(SCRATCH, "records", name), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.tell(start={"runner": runner})

    def tell(self, _pid=os.getpid, **event):
        if _pid() == self.pid:
            self.write(self.descriptor, (self.dumps(event) + "\n").encode())

    def running(self, file):
        if file and file != self.file:
            self.file = file
            self.tell(running=file)

    def end(self):
        global active
        self.tell(end=True)
        active = None


def wanted_files(runner):
    """The files to which this runner's run may be narrowed, or None if it must run them all."""
    if "only" not in SETTINGS:
        return None
    with open(os.path.join(SCRATCH, "settings.json"), encoding="utf-8") as source:
        from json import load

        return {test["file"] for test in load(source)["only"] if test["runner"] == runner}


def in_project(file):
    return file.startswith(ROOT + "/") and "/site-packages/" not in file


def matches(file, setting):
    import re

    return in_project(file) and re.search(SETTINGS[setting], file[len(ROOT) :], re.I) is not None


def files_of(traceback):
    """The files of a traceback, outermost first."""
    while traceback is not None:
        name = traceback.tb_frame.f_code.co_filename
        if not name.startswith("<"):
            yield os.path.realpath(name)
        traceback = traceback.tb_next


def describe(error):
    try:
        return ("%s: %s" % (type(error).__name__, error))[:4000]
    except Exception:
        return type(error).__name__


def _ended_by(files, code):
    own = [file for file in files if in_project(file)]
    if not code and own and not matches(own[-1], "testCode") and count == 0 and os.getpid() == PID:
        session = Session("unittest")
        session.tell(endedEarly=MAIN)
        session.end()


def _trace(frame, event, argument):
    """Follows only the script's own frame, since Python has no hook for an uncaught SystemExit."""
    if frame.f_back is not None or frame.f_globals.get("__name__") != "__main__":
        return None
    frame.f_trace_lines = False
    raised = []

    def follow(frame, event, argument):
        if event == "exception":
            raised[:] = [(getattr(argument[1], "code", 1), list(files_of(argument[2])))] if issubclass(argument[0], SystemExit) else []
        elif event == "return" and raised:
            from opcode import opname

            if not opname[frame.f_code.co_code[frame.f_lasti]].startswith("RETURN"):
                _ended_by(raised[0][1], raised[0][0])
        return follow

    return follow


def install():
    global MAIN, PID
    if any(os.environ.get(name) for name in SETTINGS["nestedMarks"]):
        leave_environment()
        return False
    shims = os.path.join(SCRATCH, "bin")
    if shims not in os.environ.get("PATH", "").split(":"):
        os.environ["PATH"] = shims + ":" + os.environ.get("PATH", os.defpath)
    script = getattr(sys, "argv", [""])[0]
    MAIN, PID = os.path.realpath(script), os.getpid()
    if script.endswith(".py") and matches(MAIN, "testCode") and not matches(MAIN, "notScripts"):
        if os.path.basename(MAIN).startswith("test_") or MAIN.endswith("_test.py"):
            leave_environment()
        real_exit = os._exit

        def _exit(status):
            _ended_by([os.path.realpath(sys._getframe(1).f_code.co_filename)], status)
            real_exit(status)

        os._exit = _exit
        sys.settrace(_trace)
    return True
`;
