"""`kernelgate build`."""

from kernelgate.gate.jobs import Job
from kernelgate.gate.results import Resources, Result
from kernelgate.gate.selection import Selection
from kernelgate.gate.stages.context import Context, Output, subcommand
from pykernels.compiler.targets import TARGETS


class _Build(Output):
    binaries: int
    resources: tuple[Resources, ...]


def run(context: Context, jobs: list[Job]) -> list[Result]:
    selection = Selection() if context.selection.has_budget else context.selection
    if selection.is_empty:
        return [context.result(jobs[0], **selection.record)]
    output, _ = subcommand(_Build, "build", *selection.reached)
    built = {kernel.target for kernel in output.resources}
    return [
        context.result(
            jobs[0],
            count=output.binaries,
            findings=output.findings,
            tools=output.tools,
            targets={name: target.warp_size for name, target in TARGETS.items() if name in built},
            resources=output.resources,
            **selection.record,
        )
    ]
