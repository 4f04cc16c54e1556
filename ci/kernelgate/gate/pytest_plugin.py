"""The gate's view of a pytest run: it files each test under a job, shards and selects, and logs what happened.

The tests stage loads this with `-p`, and talks to it through a folder: `request.json` in, `plan.json` and
`events.jsonl` out. Events are written as they happen, so they outlive a crash of pytest.
"""

import contextlib
import functools
import re
from collections import Counter
from collections.abc import Generator, Iterator
from pathlib import Path

import msgspec
import pytest

import pykernels
from kernelgate.findings import Finding
from kernelgate.gate.exchange import Event, Exchange, Plan, Request
from kernelgate.gate.jobs import JOBS
from kernelgate.gate.machine import used_gpus
from kernelgate.gate.results import Outcome, Test
from kernelgate.gate.selection import Selection
from pykernels.compiler.diagnostics import CompileError
from pykernels.runtime import gpu

_BACKENDS = {job.backend for job in JOBS.values()}
_MESSAGE_CHARACTERS = 4000
_FINDING_CHARACTERS = 600
_NARROWING = {
    "keyword": "-k",
    "markexpr": "-m",
    "deselect": "--deselect",
    "ignore": "--ignore",
    "ignore_glob": "--ignore-glob",
    "lf": "--last-failed",
    "stepwise": "--stepwise",
    "setuponly": "--setup-only",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--kernelgate-exchange", type=Path, help="the folder shared with the gate's tests stage")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "large: too slow for compute-sanitizer, which leaves the test out")
    config.pluginmanager.register(_Recorder(config, Exchange(config.option.kernelgate_exchange)))


class _Recorder:
    def __init__(self, config: pytest.Config, exchange: Exchange) -> None:
        self.config = config
        self.exchange = exchange
        self.request: Request = exchange.request()
        self.root = Path(self.request.root)
        # Under xdist every worker collects the same tests, and the controller alone sees every report.
        self.worker = getattr(config, "workerinput", {}).get("workerid")
        if self.request.sanitizer:
            # In CuPy's pool an overrun lands in a neighbouring array, where memcheck does not see it.
            gpu.cupy().cuda.set_allocator(None)
            # In larger clusters, synccheck reports waits that are not missing, or crashes the kernel.
            gpu.only_portable_clusters = self.request.sanitizer == "synccheck"

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        # A test marked for none of this run's back ends is a placeholder, which pykernels' plugin drops.
        collected = [item for item in items if _backend(item) or not item.get_closest_marker("backends")]
        yield
        plan = Plan(collected=len(collected), narrowed=self._narrowed())
        chosen = set()
        for job, backend in self.request.backends.items():
            # Tests that another plugin dropped stay in the plan, and so are reported as not run.
            pool = [item for item in (items if plan.narrowed else collected) if _backend(item) == backend]
            reasons = {item: self._why_left_out(item) for item in pool}
            suite = [item for item in pool if reasons[item] is None]
            index, shards = self.request.shard
            share = sorted(suite, key=lambda item: item.nodeid)[index - 1 :: shards]
            chosen |= set(share)
            plan.totals[job] = len(suite)
            plan.left_out[job] = dict(Counter(reason for reason in reasons.values() if reason))
            plan.tests[job] = [Test(id=item.nodeid, operator=_operator(item)) for item in share]
        self.config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
        items[:] = [item for item in items if item in chosen]
        if self.worker in (None, "gw0"):
            self.exchange.put_plan(plan)

    def _narrowed(self) -> str | None:
        flags = [flag for option, flag in _NARROWING.items() if self.config.getoption(option, None)]
        if self.config.args_source is pytest.Config.ArgsSource.ARGS:
            flags += self.config.args
        return " ".join(flags) or None

    def _why_left_out(self, item: pytest.Item) -> str | None:
        selection = self.request.selection
        if selection.changed and not _is_reached(item, selection, self.root):
            return selection.why
        if self.request.sanitizer and item.get_closest_marker("large"):
            return "marked large"
        return None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        findings = list(self._kernel_findings(call.excinfo.value)) if report.failed and call.excinfo else []
        if report.failed and not findings:
            findings = [self._failure(item, call, report)]
        # xdist carries a report's plain attributes to the controller.
        report.kernelgate = msgspec.to_builtins({"findings": findings, "devices": used_gpus()})  # type: ignore[attr-defined]
        return report

    def _kernel_findings(self, error: BaseException) -> Iterator[Finding]:
        if isinstance(error, CompileError):
            for found in error.diagnostics:
                yield Finding(
                    path=self._relative(found.path),
                    line=found.line,
                    column=found.column,
                    tool="compiler",
                    rule=f"compile-{found.severity}",
                    severity=found.severity,
                    message=f"{found.message} ({error.summary})",
                )
        elif isinstance(error, pykernels.KernelError):
            details = re.sub(rf"\A *{error.line} \|.*\n?", "", error.details)  # The reporters quote that line.
            # The longer notes are hypothesis's dumps of a call that the short one has named.
            notes = [note for note in getattr(error, "__notes__", ()) if "\n" not in note]
            yield Finding(
                path=self._relative(error.path),
                line=error.line,
                tool="emulator",
                rule=error.kind,
                severity="error",
                message=self._tidy("\n".join([error.summary, details, *notes]).rstrip()),
            )
        else:
            for inner in error.exceptions if isinstance(error, BaseExceptionGroup) else [error.__cause__]:
                yield from self._kernel_findings(inner) if inner else ()

    def _failure(self, item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport) -> Finding:
        """A failure stands at its operator's kernel, or else at the deepest line reached in the test's own file."""
        path, line = item.path, (item.location[1] or 0) + 1
        for entry in call.excinfo.traceback if call.excinfo else ():
            line = entry.lineno + 1 if entry.path == path else line
        if isinstance(operator := _parameters(item).get("operator"), pykernels.Operator):
            with contextlib.suppress(OSError, ValueError):  # An unreadable kernel file may be the failure.
                file = operator.source.files[0]
                path, line = file.path, file.text.count(b"\n", 0, max(file.text.find(b"__global__"), 0)) + 1
        cause = call.excinfo.exconly(tryshort=True).strip() if call.excinfo else report.longreprtext
        cause = re.sub(r"\Apykernels\.[\w.]+\.(?=\w+:)", "", cause)
        return _pytest_finding(self._relative(path), line, "failure", self._tidy(f"{item.name}: {cause}"))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        """One fault in a kernel fails many tests. Show the first of them in full, and count the rest."""
        failed = terminalreporter.stats.get("failed", [])
        shown = _once_per_kernel_fault(failed)
        if len(shown) == len(failed):
            return (yield)
        terminalreporter.stats["failed"] = shown
        yield
        terminalreporter.stats["failed"] = failed
        terminalreporter.line(f"{len(failed) - len(shown)} more failed at the same lines of the kernels.")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not self.worker and not report.passed:
            self._log(report, "failed" if report.failed else "skipped")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not self.worker and (report.when == "call" or not report.passed):
            self._log(report, "failed" if report.failed else "skipped" if report.skipped else "passed")

    def _log(self, report: pytest.TestReport | pytest.CollectReport, outcome: Outcome) -> None:
        skip = report.longrepr[2] if isinstance(report.longrepr, tuple) else getattr(report, "wasxfail", None)
        message = self._tidy(skip or str(report.longrepr or "")[-_MESSAGE_CHARACTERS:])
        test = Test(
            id=report.nodeid, outcome=outcome, elapsed_s=round(getattr(report, "duration", 0), 3), message=message
        )
        event = msgspec.convert({"test": test, **getattr(report, "kernelgate", {})}, Event)
        if outcome == "failed" and not event.findings:  # The file could not be imported, or the worker died.
            rule = "not-collected" if report.when == "collect" else "crash"
            cause = message.strip().rpartition("\n")[2].removeprefix("E").strip()
            event.findings = [_pytest_finding(report.fspath or ".", 1, rule, cause)]
        self.exchange.add_event(event)

    def _relative(self, path: Path) -> str:
        path = path.resolve()
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else path.name

    def _tidy(self, text: str) -> str:
        # A lone surrogate, which a test may well print, cannot be stored in JSON.
        return text.replace(f"{self.root}/", "")[:_MESSAGE_CHARACTERS].encode(errors="replace").decode()


def _once_per_kernel_fault(reports: list[pytest.TestReport]) -> list[pytest.TestReport]:
    first: dict[object, pytest.TestReport] = {}
    for report in reports:
        findings = getattr(report, "kernelgate", {}).get("findings", ())
        places = frozenset((f["path"], f["line"], f["rule"]) for f in findings if f["tool"] != "pytest")
        first.setdefault(places or id(report), report)
    return list(first.values())


def _pytest_finding(path: str, line: int, rule: str, message: str) -> Finding:
    """The start of the message is enough to find the fault by. The test's own record has the rest."""
    message = message[:_FINDING_CHARACTERS] + " ..." * (len(message) > _FINDING_CHARACTERS)
    return Finding(path=path, line=line, tool="pytest", rule=rule, severity="error", message=message)


def _parameters(item: pytest.Item) -> dict[str, object]:
    return item.callspec.params if hasattr(item, "callspec") else {}


def _backend(item: pytest.Item) -> str | None:
    """A test whose own parameter merely has this name needs no back end."""
    value = _parameters(item).get("backend")
    return value if isinstance(value, str) and value in _BACKENDS else None


def _operator(item: pytest.Item) -> str | None:
    value = _parameters(item).get("operator")
    return value.name if isinstance(value, pykernels.Operator) else None


def _is_reached(item: pytest.Item, selection: Selection, root: Path) -> bool:
    """A test of one operator goes with that operator; any other is reached if it names something that is."""
    if any(root / name == item.path for name in selection.changed):
        return True
    operator = _operator(item)
    if operator in selection.reached + selection.unreached:
        return operator in selection.reached
    if selection.has_header:
        return True
    words = [*selection.reached, *(Path(name).name for name in selection.changed)]
    pattern = rf"(?<![a-z0-9])(?:{'|'.join(map(re.escape, words))})(?![a-z0-9])"
    conftests = [folder / "conftest.py" for folder in item.path.parents if folder.is_relative_to(root)]
    return bool(re.search(pattern, item.nodeid)) or any(_mentions(path, pattern) for path in (item.path, *conftests))


@functools.cache
def _mentions(path: Path, pattern: str) -> bool:
    return path.is_file() and bool(re.search(pattern, path.read_text(encoding="utf-8", errors="replace")))
