// The hook that runs inside unittest. It builds on `python.ts`, and `events.ts` describes what it writes.

export const unittestHook = `import os
import sys

shared = sys.modules["_espalier"]


def file_of(module, known={}):
    """Looks once, before a test has had the chance to replace what this calls."""
    if module not in known:
        file = getattr(sys.modules.get(module), "__file__", None)
        known[module] = file and os.path.realpath(file)
    return known[module]


def place_of(test):
    kind = type(test)
    if kind.__name__ == "_ErrorHolder":
        hook, _, owner = test.description.rstrip(")").partition(" (")
        module, _, name = (owner, "", "") if owner in sys.modules else owner.rpartition(".")
        return {"file": file_of(module), "titles": [name, hook] if name else [hook]}
    if kind.__module__ == "unittest.loader":
        return {"file": source_of(test._testMethodName), "titles": []}
    if kind.__module__ in ("doctest", "unittest.case"):
        return {"titles": [test.id()]}
    return {"file": file_of(kind.__module__), "titles": kind.__qualname__.split(".") + [test._testMethodName]}


def source_of(name):
    """The file of a module that could not be imported. unittest gives its whole name, or only the last part."""
    packages = [entry for module in list(sys.modules.values()) for entry in getattr(module, "__dict__", {}).get("__path__", [])]
    for folder in sys.path + packages:
        for ending in (".py", "/__init__.py"):
            file = os.path.realpath(os.path.join(folder, name.replace(".", "/") + ending))
            if shared.in_project(file) and os.path.isfile(file):
                return file


def listen(session, result):
    outcomes = {}

    def record(test, status, error=None):
        test = getattr(test, "test_case", test)
        message = shared.describe(error[1]) if error else "It passed, but was expected to fail."
        if type(test).__name__ == "_FailedTest":
            file = source_of(test._testMethodName)
            cause = [line for line in str(error[1]).splitlines() if line.strip()][-1:]
            session.tell(notLoaded={"file": file, "name": file or test._testMethodName, "message": "".join(cause)})
        elif type(test).__name__ == "_ErrorHolder":
            session.tell(test=dict(place_of(test), status=status, message=message), partial=status == "failed")
        elif outcomes.get(id(test), {}).get("status") != "failed":
            outcomes[id(test)] = dict(place_of(test), status=status, message=message if status == "failed" else None)

    def finish(test):
        if id(test) in outcomes:
            session.tell(test=outcomes.pop(id(test)))

    def before(name, listener):
        method = getattr(result, name, None)

        def call(*args, **options):
            listener(*args, **options)
            return method(*args, **options)

        if method:
            setattr(result, name, call)

    before("startTest", lambda test: session.running(place_of(test).get("file")))
    before("stopTest", finish)
    before("addSuccess", lambda test: record(test, "passed"))
    before("addSkip", lambda test, reason: record(test, "skipped"))
    before("addExpectedFailure", lambda test, err: record(test, "skipped"))
    before("addUnexpectedSuccess", lambda test: record(test, "failed"))
    before("addFailure", lambda test, err: record(test, "failed", err))
    before("addError", lambda test, err: record(test, "failed", err))
    before("addSubTest", lambda test, subtest, err: err and record(test, "failed", err))
    return result


def narrow(suite, wanted):
    """Drops the tests of other files, unless that leaves none, which newer Pythons count as a failure."""

    def kept(test):
        if hasattr(test, "_tests"):
            return any([kept(child) for child in test._tests])
        return place_of(test).get("file") in wanted

    def prune(test):
        test._tests[:] = [child for child in test._tests if kept(child)]
        for child in test._tests:
            if hasattr(child, "_tests"):
                prune(child)

    if hasattr(suite, "_tests") and kept(suite):
        prune(suite)


def install(unittest):
    run, start = unittest.TextTestRunner.run, unittest.TestProgram.__init__

    def watched_run(runner, suite):
        session = shared.active or shared.Session("unittest")
        if session.runner != "unittest" or session.ran:
            return run(runner, suite)
        session.ran = True
        wanted, make = shared.wanted_files("unittest"), runner._makeResult
        if wanted is not None:
            narrow(suite, wanted)
        expected = suite.countTestCases()
        runner._makeResult = lambda: listen(session, make())
        try:
            result = run(runner, suite)
        finally:
            del runner._makeResult
        if result.shouldStop and result.testsRun < expected:
            session.tell(**({"endedEarly": session.file or "unittest"} if result.wasSuccessful() else {"partial": True}))
        session.end()
        return result

    def watched_start(program, *args, **options):
        if shared.active is not None:
            return start(program, *args, **options)
        session = shared.Session("unittest")
        try:
            start(program, *args, **options)
        except BaseException as error:
            own = [file for file in shared.files_of(error.__traceback__) if shared.in_project(file)]
            if shared.active is session and own:
                failure = {"file": own[0], "message": shared.describe(error)}
                session.tell(**({"endedEarly": own[0]} if isinstance(error, SystemExit) else {"notLoaded": failure}))
            elif shared.active is session and isinstance(error, SyntaxError):
                session.tell(notLoaded={"file": error.filename, "message": shared.describe(error)})
            raise
        finally:
            session.end()

    unittest.TextTestRunner.run = watched_run
    unittest.TestProgram.__init__ = watched_start
`;
