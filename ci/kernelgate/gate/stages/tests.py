"""One pytest run, which gives a result for each back end and one for the tests that need none."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from kernelgate.errors import CannotRunError
from kernelgate.findings import Finding
from kernelgate.gate.exchange import Event, Exchange, Plan, Request
from kernelgate.gate.jobs import Job
from kernelgate.gate.results import Result, Test
from kernelgate.gate.stages.context import Context, versions
from kernelgate.gate.stages.gpu import prepare_gpu
from kernelgate.report.text import plural

_WORST_FIRST = ("failed", "skipped", "passed")
# Each worker holds its own context and arrays on the one GPU.
_GPU_WORKERS = 4


def run(context: Context, jobs: list[Job]) -> list[Result]:
    on_gpu = any(job.vendor for job in jobs)
    options = ["--numprocesses", "auto", "--dist", "worksteal", *(["--maxprocesses", str(_GPU_WORKERS)] * on_gpu)]
    return run_pytest(context, jobs, options)


def run_pytest(
    context: Context, jobs: list[Job], options: Sequence[str], under: Sequence[str] = (), sanitizer: str | None = None
) -> list[Result]:
    """Run the tests of `jobs`, `under` the command line of the tool `sanitizer` if one is given."""
    if len({job.backend for job in jobs}) < len(jobs):
        raise CannotRunError("two of these jobs need different toolkits; run one --job at a time")
    toolkits = {job: prepare_gpu(job) if job.vendor else {} for job in jobs}
    backends = [word for job in jobs if job.backend for word in ("--backend", job.backend)]
    request = Request(
        root=str(context.root),
        backends={job.name: job.backend for job in jobs},
        shard=context.shard,
        selection=context.selection,
        sanitizer=sanitizer,
    )
    with tempfile.TemporaryDirectory(dir=context.folder("pytest")) as folder:
        exchange = Exchange(Path(folder))
        exchange.put_request(request)
        command = [
            *(*under, sys.executable, "-m", "pytest", "-p", "kernelgate.gate.pytest_plugin"),
            *(f"--kernelgate-exchange={folder}", "--continue-on-collection-errors"),
            *("--override-ini", f"cache_dir={context.folder('pytest') / 'cache'}", *backends, *options, *context.extra),
        ]
        storage = {"HYPOTHESIS_STORAGE_DIRECTORY": str(context.folder("hypothesis"))}
        status = subprocess.run(command, env=storage | os.environ).returncode
        plan, events = exchange.plan(), exchange.events()
    if plan is None:
        raise CannotRunError(f"pytest ended with status {status} before it had collected the tests; see its output")
    explained = any(event.test.outcome == "failed" for event in events)
    error = None if status in (0, 5) or (status == 1 and explained) else f"pytest ended with status {status}"
    return [_result(context, job, plan, events, error, toolkits[job]) for job in jobs]


def _result(
    context: Context, job: Job, plan: Plan, events: list[Event], error: str | None, toolkit: dict[str, str]
) -> Result:
    tests = {test.id: test for test in plan.tests[job.name]}
    others = {test.id for planned in plan.tests.values() for test in planned} - set(tests)
    # An event of no planned test is of a file that was not collected. It might have held tests of any job.
    own = [event for event in events if event.test.id not in others]
    for event in sorted(own, key=lambda event: _WORST_FIRST.index(event.test.outcome), reverse=True):
        planned = tests.get(event.test.id, event.test)
        tests[planned.id] = msgspec.structs.replace(event.test, operator=planned.operator)
    devices = [device for event in own for device in event.devices] if job.vendor else []
    left_out = {plural(count, "test"): why for why, count in plan.left_out[job.name].items()}
    if job.backend is None and plan.collected and not plan.totals[job.name] and not left_out:
        left_out = {"the whole job": "every test takes a back end"}
    if job.backend and left_out:
        left_out = context.selection.record["left_out"] | left_out
    return context.result(
        job,
        checked="emulated" if job.vendor and not devices and _ran(tests.values()) else job.checked,
        device=devices[0] if devices else None,
        tools=versions("pytest", "numpy") | toolkit,
        elapsed_s=round(sum(test.elapsed_s for test in tests.values()), 1),
        count=_ran(tests.values()),
        total=plan.totals[job.name],
        tests=tuple(tests.values()),
        findings=_once_per_place(finding for event in own for finding in event.findings),
        error=error,
        narrowed=plan.narrowed,
        **dict(context.selection.record, left_out=left_out),
    )


def _ran(tests: Iterable[Test]) -> int:
    return sum(test.outcome in ("passed", "failed") for test in tests)


def _once_per_place(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """One fault in a kernel fails many tests. Each of those keeps its own message among the result's tests."""
    first: dict[tuple[str, int, str], Finding] = {}
    for finding in sorted(findings):
        first.setdefault((finding.path, finding.line, finding.rule), finding)
    return tuple(first.values())
