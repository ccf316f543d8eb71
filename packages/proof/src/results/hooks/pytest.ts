// The hook that runs inside pytest. It builds on `python.ts`, and `events.ts` describes what it writes.

/** A plugin that needs no entry point. Under xdist it runs in the controller, which gets every worker's reports. */
export const pytestHook = String.raw`import os
import sys

shared = sys.modules["_espalier"]


def message_of(report):
    text = str(report.longrepr)
    crash = getattr(getattr(report.longrepr, "reprcrash", None), "message", None)
    if crash:
        return (("AssertionError: " if crash.startswith("assert ") else "") + crash)[:4000]
    errors = [line[1:].strip() for line in text.splitlines() if line.startswith("E ")]
    return "\n".join(errors)[:4000] or text[-2000:]


def plugin_for(hookimpl):
    class Plugin:
        session = None

        @hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_load_initial_conftests(self, early_config, args):
            self.session = shared.Session("pytest")
            self.root = os.path.realpath(str(getattr(early_config, "rootpath", None) or early_config.rootdir))
            self.wanted, self.tests, self.finished, self.stopped = shared.wanted_files("pytest"), {}, 0, False
            # xdist's workers would collect every file, and a few files need no workers.
            if self.wanted is not None and len(self.wanted) <= 20 and early_config.pluginmanager.hasplugin("xdist"):
                args.insert(args.index("--") if "--" in args else len(args), "--numprocesses=0")
            outcome = yield
            error = outcome.excinfo and outcome.excinfo[1]
            if not error:
                return early_config.add_cleanup(self.session.end)
            if isinstance(error, SystemExit):
                self.session.tell(endedEarly="conftest.py")
            elif hasattr(error, "path"):
                cause = getattr(error, "cause", None) or error.excinfo[1]
                self.session.tell(notLoaded={"file": str(error.path), "message": shared.describe(cause)})
            self.session.end()

        def place(self, nodeid):
            path, _, rest = nodeid.partition("::")
            # xdist may add the name of a group.
            if rest.rfind("@") > rest.rfind("]"):
                rest = rest.rpartition("@")[0]
            names, bracket, parameters = rest.partition("[")
            titles = (names.split("::") if names else []) + ([bracket + parameters] if bracket else [])
            return {"file": os.path.normpath(os.path.join(self.root, path)), "titles": titles}

        def pytest_sessionstart(self, session):
            if self.wanted is not None:
                session.config.option.continue_on_collection_errors = True
                coverage = session.config.pluginmanager.getplugin("_cov")
                if coverage is not None:
                    coverage.options.cov_fail_under = 0

        def ignores(self, path):
            path = os.path.realpath(str(path))
            if self.wanted is not None and os.path.isfile(path) and not path.endswith("/__init__.py"):
                return path not in self.wanted or None

        if getattr(sys.modules.get("_pytest"), "version_tuple", (6,)) >= (7,):

            def pytest_ignore_collect(self, collection_path):
                return self.ignores(collection_path)

        def pytest_collectstart(self, collector):
            if collector.nodeid.endswith(".py"):
                self.session.running(self.place(collector.nodeid)["file"])

        def pytest_collectreport(self, report):
            place = self.place(report.nodeid)
            if report.failed:
                self.session.tell(notLoaded={"file": place["file"], "message": message_of(report)})
            elif report.skipped:
                self.session.tell(test=dict(place, status="skipped"))

        def pytest_runtest_logstart(self, nodeid):
            self.session.running(self.place(nodeid)["file"])

        def pytest_runtest_logreport(self, report):
            key = (report.nodeid, id(getattr(report, "node", None)))
            test = self.tests.get(key) or self.tests.setdefault(key, dict(self.place(report.nodeid), status=None))
            if report.when not in ("setup", "call", "teardown"):
                return self.session.tell(endedEarly=test["file"])
            is_subtest = hasattr(report, "context")
            if report.outcome == "rerun":
                test["status"] = None
            elif test["status"] == "failed":
                pass
            elif report.failed:
                test.update(status="failed", message=message_of(report))
            elif not is_subtest and (report.skipped or hasattr(report, "wasxfail")):
                test["status"] = "skipped"
            elif not is_subtest and report.when == "call":
                test["status"] = "passed"
            if report.when == "teardown" and self.tests.pop(key)["status"]:
                self.finished += 1
                self.session.tell(test=test)

        def pytest_keyboard_interrupt(self, excinfo):
            # pytest stops itself with Interrupted. Anything else comes from the tests, such as pytest.exit().
            self.stopped = excinfo.typename != "Interrupted"

        def pytest_internalerror(self, excinfo):
            self.session.tell(partial=True)

        @hookimpl(hookwrapper=True)
        def pytest_collection(self):
            outcome = yield
            self.stopped = bool(outcome.excinfo) and isinstance(outcome.excinfo[1], SystemExit)

        @hookimpl(trylast=True)
        def pytest_sessionfinish(self, session):
            if self.wanted is not None and session.exitstatus == 5:
                session.exitstatus = 0
            if self.stopped:
                self.session.tell(endedEarly=self.session.file or "pytest")
            coverage = session.config.pluginmanager.getplugin("_cov")
            total, least = getattr(coverage, "cov_total", None), getattr(getattr(coverage, "options", None), "cov_fail_under", None)
            if self.finished < session.testscollected or session.exitstatus > 1 or (total is not None and total < (least or 0)):
                self.session.tell(partial=True)

    return Plugin()


def install(config):
    get_config = config.get_config

    def with_plugin(*args, **options):
        made = get_config(*args, **options)
        if shared.active is None:
            made.pluginmanager.register(plugin_for(config.hookimpl), "espalier")
        return made

    config.get_config = with_plugin
`;
