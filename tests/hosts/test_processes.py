import os
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest

from provision.hosts.processes import WORTH_SPREADING, Processes
from provision.model.errors import ProvisionError


def results(processes, calls):
    return processes.each(calls, lambda call: call, lambda _, result: result)


@pytest.fixture
def processes():
    with closing(Processes()) as processes:
        yield processes


def test_many_calls_run_elsewhere_and_few_run_here(processes):
    assert set(results(processes, [os.getpid] * (WORTH_SPREADING - 1))) == {os.getpid()}
    others = set(results(processes, [os.getpid] * WORTH_SPREADING))
    assert os.getpid() not in others
    assert list(results(processes, [partial(str, n) for n in range(3001)])) == [str(n) for n in range(3001)]
    processes.close()
    for pid in others:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_a_process_that_dies_is_an_error(processes):
    with pytest.raises(ProvisionError, match="ended early, with status 7"):
        list(results(processes, [partial(os._exit, 7)] * WORTH_SPREADING))


def test_nothing_is_imported_from_the_current_folder(processes, tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    assert set(results(processes, [os.getcwd] * WORTH_SPREADING)) == {str(tmp_path)}


def test_work_stops_with_a_parent_that_is_killed(tmp_path):
    script = """if True:
        import os, time
        from functools import partial
        from provision.hosts.processes import Processes
        calls = [partial(os.mkdir, "before"), partial(os.kill, os.getpid(), 9), partial(time.sleep, 1)]
        calls += [partial(os.mkdir, "after"), *[int] * 1000]
        list(Processes().each(calls, lambda call: call, print))"""
    # This returns only when no process is left that holds its standard error.
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=False)
    assert (result.returncode, result.stderr) == (-9, b"")
    assert [path.name for path in tmp_path.iterdir()] == ["before"]
