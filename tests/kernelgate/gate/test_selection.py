import sys

import pytest

from kernelgate.gate.selection import select

TWICE = """\
{imports}


@pk.operator(reference=abs, arguments=dict, cases=[{{}}])
def twice(x):
    return {call}(x.transpose())
"""


@pytest.fixture
def select_in(monkeypatch):
    def run(repo):
        monkeypatch.syspath_prepend(repo.root)
        return select(repo.config, "main")

    yield run
    for name in [name for name in sys.modules if name.partition(".")[0] == "tiny"]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("changed", "reached"),
    [
        ("kernels/scale.cu", ("scale",)),
        ("kernels/shift.cuh", ("shift",)),
        ("tiny/shift.py", ("shift",)),
        ("docs/index.md", ()),
        ("tests/test_host.py", ()),
    ],
)
def test_a_change_reaches_only_its_users(repo, select_in, changed, reached):
    repo.append(changed, "\n")
    selection = select_in(repo)
    assert selection.reached == reached
    assert set(selection.record["left_out"]) == {"scale", "shift"} - set(reached)


@pytest.mark.parametrize(
    ("imports", "call"),
    [
        ("from tiny.scale import scale as other", "other"),
        ("from . import scale", "scale.scale"),
        ("import tiny as t", "t.scale"),
        ("from tiny._helper import helper", "helper"),
        ("", 'pk.Kernel(KERNELS / "scale.cu", "scale")'),
    ],
)
def test_an_operator_is_reached_through_what_it_uses(make_repo, select_in, imports, call):
    twice = TWICE.format(imports=f"import pykernels as pk\n{imports}", call=call)
    repo = make_repo(files={"tiny/twice.py": twice, "tiny/_helper.py": "from .scale import scale as helper\n"})
    repo.append("kernels/scale.cuh", "\n")
    assert select_in(repo).reached == ("scale", "twice")


@pytest.mark.parametrize(
    ("change", "doubt"),
    [
        (lambda repo: None, "does not differ"),
        (lambda repo: repo.append("pyproject.toml", "\n"), "pyproject.toml changed"),
        (lambda repo: repo.append("tiny/__init__.py", "\n"), "__init__.py changed"),
        (lambda repo: repo.write({"tests/conftest.py": ""}), "conftest.py changed"),
        (lambda repo: (repo.root / "kernels/scale.cuh").unlink(), "scale.cuh changed"),
        (lambda repo: repo.append("tiny/scale.py", "def ("), "cannot be read"),
        (lambda repo: [repo.append(f"kernels/{name}.cuh", "\n") for name in ("scale", "shift")], "every operator"),
    ],
)
def test_in_doubt_nothing_is_left_out(repo, select_in, change, doubt):
    change(repo)
    selection = select_in(repo)
    assert not selection.record["left_out"]
    assert doubt in selection.record["notes"][0]
