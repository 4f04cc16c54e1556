"""The CUDA tests under each of compute-sanitizer's tools, with its reports as findings."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import msgspec

from kernelgate.errors import CannotRunError
from kernelgate.findings import Finding, not_checked
from kernelgate.gate.jobs import Job
from kernelgate.gate.results import Result
from kernelgate.gate.stages.context import Context
from kernelgate.gate.stages.tests import run_pytest

_TOOL = "compute-sanitizer"
_CHECKS = {"memcheck": ("--report-api-errors", "no"), "racecheck": (), "synccheck": ()}
_SUMMARY = re.compile(r"^=+ (?:ERROR SUMMARY: (?P<errors>\d+)|RACECHECK SUMMARY: (?P<hazards>\d+))", re.MULTILINE)
# A report opens flush with the prefix; its details are indented.
_REPORT = re.compile(r"^=+ (?!COMPUTE-SANITIZER|\w+ SUMMARY|Target application)(\S.*(?:\n=+  +\S.*)*)", re.MULTILINE)


def run(context: Context, jobs: list[Job]) -> list[Result]:
    program = shutil.which(_TOOL) or shutil.which(_TOOL, path="/usr/local/cuda/bin")
    if program is None:
        raise CannotRunError(f"{_TOOL} is not on the PATH; it comes with the CUDA toolkit, as in ci/docker")
    findings: list[Finding] = []
    for check, options in _CHECKS.items():
        log = context.folder("logs") / f"{check}.log"
        log.unlink(missing_ok=True)
        under = [program, "--tool", check, *options, "--target-processes", "application-only", "--log-file", str(log)]
        [result] = run_pytest(context, jobs, ["--numprocesses", "0"], under, sanitizer=check)
        if result.count:
            findings += read_log(check, log.read_text(errors="replace") if log.exists() else "", context.root)
        if findings or result.findings or result.error or not result.count:
            break
    return [msgspec.structs.replace(result, findings=tuple(sorted({*findings, *result.findings})), elapsed_s=0)]


def read_log(check: str, log: str, root: Path) -> list[Finding]:
    """The faults in one tool's log. One with no summary is of a run that the tool did not see to its end."""
    summary = _SUMMARY.search(log)
    if summary and not int(summary["errors"] or summary["hazards"]):
        return []
    first = {(finding.path, finding.line): finding for finding in reversed(list(_reports(check, log, root)))}
    return list(first.values()) or [not_checked(_TOOL, ".", f"{check} gave no clean summary: {log.strip()[-500:]}")]


def _reports(check: str, log: str, root: Path) -> Iterator[Finding]:
    for report in _REPORT.findall(log):
        text = " ".join(re.sub(r"(?m)^=+", "", report.partition("Saved host backtrace")[0]).split())
        path, line = _find_kernel(text, root)
        yield Finding(path=path, line=line, tool=_TOOL, rule=check, severity="error", message=text)


def _find_kernel(report: str, root: Path) -> tuple[str, int]:
    """Where the kernel that a report names is defined. The binaries that users run hold no line numbers."""
    if name := re.search(r" at (?:void )?(?:\w+::)*(\w+)", report):
        for path in sorted((root / "kernels").rglob("*.cu*")):
            source = path.read_text(encoding="utf-8", errors="replace")
            if found := re.search(rf"__global__[^;{{]*\b{name[1]}\s*\(", source):
                return path.relative_to(root).as_posix(), source.count("\n", 0, found.end()) + 1
    return ".", 1
