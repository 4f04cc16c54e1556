"""What the tests stage and its pytest plugin tell each other, through files in one folder."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from kernelgate.findings import Finding
from kernelgate.gate.results import Device, Test
from kernelgate.gate.selection import Selection


class Request(msgspec.Struct, kw_only=True):
    root: str
    #: Each job to run, with the `backend` parameter that its tests have.
    backends: dict[str, str | None]
    shard: tuple[int, int]
    selection: Selection
    #: The tool of compute-sanitizer that pytest runs under.
    sanitizer: str | None


class Plan(msgspec.Struct, kw_only=True):
    """By job: this shard's tests, how many all shards hold, and how many were left out for each reason."""

    collected: int
    narrowed: str | None
    tests: dict[str, list[Test]] = {}
    totals: dict[str, int] = {}
    left_out: dict[str, dict[str, int]] = {}


class Event(msgspec.Struct, kw_only=True):
    """How one phase of a test, or the collection of one file, ended."""

    test: Test
    findings: list[Finding] = []
    devices: list[Device] = []


@dataclass(frozen=True)
class Exchange:
    folder: Path

    def put_request(self, request: Request) -> None:
        (self.folder / "request.json").write_bytes(msgspec.json.encode(request))
        (self.folder / "events.jsonl").touch()

    def request(self) -> Request:
        return msgspec.json.decode((self.folder / "request.json").read_bytes(), type=Request)

    def put_plan(self, plan: Plan) -> None:
        (self.folder / "plan.json").write_bytes(msgspec.json.encode(plan))

    def plan(self) -> Plan | None:
        """None if pytest stopped before it had collected the tests."""
        path = self.folder / "plan.json"
        return msgspec.json.decode(path.read_bytes(), type=Plan) if path.exists() else None

    def add_event(self, event: Event) -> None:
        with (self.folder / "events.jsonl").open("ab") as file:
            file.write(msgspec.json.encode(event) + b"\n")

    def events(self) -> list[Event]:
        return msgspec.json.Decoder(Event).decode_lines((self.folder / "events.jsonl").read_bytes())
