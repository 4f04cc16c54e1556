"""The tests stage and its plugin, on real pytest runs."""

import sys

import pytest

MISHAPS = """\
import os

import pytest


@pytest.fixture
def breaks_afterwards():
    yield
    raise OSError("in teardown")


def test_fails():
    assert "a" == "b"


def test_teardown(breaks_afterwards):
    pass


def test_kills_its_worker():
    os._exit(3)


@pytest.mark.skip(reason="not today")
def test_skipped():
    pass


@pytest.mark.xfail(reason="a known gap")
def test_expected_to_fail():
    assert False


@pytest.mark.parametrize("backend", ["sqlite"])
def test_another_kind_of(backend):
    pass


@pytest.mark.backends("cuda")
def test_only_on_a_gpu(backend):
    pass
"""


def outcomes(result):
    return {test.id.rpartition("::")[2]: test.outcome for test in result.tests}


def test_every_mishap_is_recorded_through_xdist(make_repo):
    repo = make_repo(files={"tests/test_mishaps.py": MISHAPS, "tests/test_broken.py": "import absent\n"})
    done = repo.stage("tests", "--job", "tests", "--job", "emulator-64", "-n", "1")
    assert done.returncode == 1, done.stdout
    host, emulated = repo.results()["tests"], repo.results()["emulator-64"]
    assert outcomes(host) == {
        "test_sum": "passed",
        "test_fails": "failed",
        "test_teardown": "failed",
        "test_kills_its_worker": "failed",
        "test_skipped": "skipped",
        "test_another_kind_of[sqlite]": "passed",
        "test_expected_to_fail": "skipped",
        "tests/test_broken.py": "failed",
    }
    places = {(finding.path, finding.line, finding.rule) for finding in host.findings}
    assert places == {
        ("tests/test_broken.py", 1, "not-collected"),
        ("tests/test_mishaps.py", 1, "crash"),
        ("tests/test_mishaps.py", 9, "failure"),
        ("tests/test_mishaps.py", 13, "failure"),
    }
    assert outcomes(emulated) == {
        "test_matches_its_reference[emulator-64-scale]": "passed",
        "test_matches_its_reference[emulator-64-shift]": "passed",
        "tests/test_broken.py": "failed",
    }


@pytest.mark.parametrize(
    ("words", "env"), [(["tests/test_host.py"], {}), ([], {"PYTEST_ADDOPTS": "-k sum"})], ids=["path", "environment"]
)
def test_a_chosen_few_pass_the_session_but_not_the_verdict(repo, kernelgate, words, env):
    assert repo.stage("tests", *words, **env).returncode == 0
    assert "only the tests chosen by" in kernelgate(repo, "verdict")[1]


def test_a_run_that_ends_early_is_cut_short(make_repo):
    stopper = "import pytest\n\n\ndef test_stop():\n    pytest.exit('enough', returncode=0)\n"
    repo = make_repo(files={"tests/test_a.py": stopper})
    done = repo.stage("tests", "--job", "tests")
    assert done.returncode == 1
    assert "cut short: 2 tests did not run" in done.stdout


def test_a_base_limits_the_run_and_the_result_says_so(make_repo, kernelgate):
    repo = make_repo(files={"tests/test_named.py": "def test_by_name():\n    import tiny.scale\n"})
    repo.append("kernels/scale.cu", "// A comment.\n")
    done = repo.stage("tests", "--job", "tests", "--job", "emulator-32", "--base", "main")
    assert done.returncode == 0, done.stdout
    host, emulated = repo.results()["tests"], repo.results()["emulator-32"]
    assert list(outcomes(host)) == ["test_by_name"]
    assert {test.operator for test in emulated.tests} == {"scale"}
    assert emulated.left_out["shift"] == host.left_out["1 test"] == "not reached by the change since main"
    assert "Limited to the change: tests, emulator-32." in kernelgate(repo, "verdict")[1]


def test_a_changed_budget_has_every_operator_built_and_no_more_tested(make_repo):
    repo = make_repo('[tool.kernelgate.build]\ntargets = ["sm_90"]\n')
    assert repo.run(sys.executable, "-m", "kernelgate", "build", "--update-budget").returncode == 0
    repo.append("kernels/scale.cu", "// A comment.\n")
    for words in (("build",), ("tests", "--job", "tests", "--job", "emulator-32")):
        done = repo.stage(*words, "--base", "main")
        assert done.returncode == 0, done.stdout
    results = repo.results()
    assert {kernel.operator for kernel in results["build"].resources} == {"scale", "shift"}
    assert [test.operator for job in ("tests", "emulator-32") for test in results[job].tests] == ["scale"]


def test_a_hardware_job_without_its_gpu_fails(repo):
    assert repo.stage("tests", "--job", "cuda").returncode == 2
    assert "needs a cuda GPU" in repo.results()["cuda"].error


@pytest.mark.parametrize("shard", ["0/2", "3/2", "2"])
def test_a_bad_shard_is_refused(repo, shard):
    done = repo.stage("tests", "--shard", shard)
    assert done.returncode == 2
    assert "is not a shard" in done.stdout
