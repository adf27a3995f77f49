"""A pytest plugin that writes what happens to each test, as lines of JSON. pytest.rs reads them."""

from __future__ import annotations

import json
import os
from typing import Any


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--xtask-events", help="the file to write")
    parser.addoption("--xtask-only", help="a JSON list of the tests to keep")


def pytest_configure(config: Any) -> None:
    # A worker of pytest-xdist passes its reports on to the first process.
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Recorder(config.getoption("--xtask-events")))


def pytest_collection_modifyitems(config: Any, items: list[Any]) -> None:
    if listing := config.getoption("--xtask-only"):
        with open(listing, encoding="utf-8") as file:
            kept = set(json.load(file))
        # A test that has been renamed can only be found by running them all.
        if kept <= {name_in_file(item.nodeid) for item in items}:
            items[:] = [item for item in items if name_in_file(item.nodeid) in kept]


def name_in_file(node_id: str) -> str:
    return node_id.partition("::")[2]


def file_of(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)


def result_of(name: str, reports: list[Any]) -> dict[str, Any]:
    """A test has a report for its set-up, its call, its tear-down and each of its subtests."""
    failed = [report for report in reports if report.failed]
    subtests = [report for report in reports if hasattr(report, "context")]
    own = [report for report in reports if not hasattr(report, "context")]
    skipped = [report for report in own if report.skipped]
    if all(report.skipped for report in subtests):
        skipped += subtests
    result = {"name": name, "outcome": "passed", "seconds": sum(getattr(each, "duration", 0) for each in reports)}
    if failed:
        crash = getattr(failed[0].longrepr, "reprcrash", None)
        message = crash.message.partition("\n")[0] if crash else "failed"
        output = "\n\n".join(f"{report.head_line}\n{report.longreprtext}" for report in failed)
        result.update(outcome="failed", failures=[{"message": message, "output": output}])
    elif skipped and hasattr(skipped[0], "wasxfail"):
        result.update(outcome="skipped", reason=f"expected to fail {skipped[0].wasxfail}".strip())
    elif skipped:
        why = skipped[0].longrepr
        result.update(outcome="skipped", reason=str(why[2] if isinstance(why, tuple) else why))
    elif not any(getattr(report, "when", "") == "call" for report in own):
        result.update(outcome="skipped", reason="pytest was told not to call it")
    return result


class Recorder:
    def __init__(self, path: str) -> None:
        self.file = open(path, "w", encoding="utf-8", errors="replace")
        self.process = os.getpid()
        self.reports: dict[str, list[Any]] = {}

    def write(self, event: str, value: Any) -> None:
        # A child that a test forked may return into pytest.
        if os.getpid() == self.process:
            print(json.dumps({event: value}, ensure_ascii=False), file=self.file, flush=True)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.write("uncollected", result_of(name_in_file(report.nodeid), [report]))

    def pytest_itemcollected(self, item: Any) -> None:
        self.write("found_in", file_of(item))

    def pytest_exception_interact(self, node: Any) -> None:
        self.write("error_in", file_of(node))

    def pytest_collection_finish(self, session: Any) -> None:
        for item in session.items:
            self.write("selected", {"file": file_of(item), "name": name_in_file(item.nodeid)})

    def pytest_deselected(self, items: list[Any]) -> None:
        if items:
            self.write("noticed", "filter")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.write("started", name_in_file(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.reports.setdefault(report.nodeid, []).append(report)
        if report.failed and report.when == "teardown":
            self.write("noticed", "failed_teardown")

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.write("finished", result_of(name_in_file(nodeid), self.reports.pop(nodeid, [])))

    def pytest_sessionfinish(self, session: Any) -> None:
        self.write("ended", {"selected": session.testscollected})

    def pytest_unconfigure(self) -> None:
        self.file.close()
