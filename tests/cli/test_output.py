"""Whatever a name holds, the terminal gets plain text."""

import json
import os
import tomllib
from pathlib import Path

from keystore import keytab
from provision.cli.output import say, say_json, say_table
from tests.cli.running import SMALLEST, provision
from tests.lab.cluster import PROVISION
from tests.lab.machine import run

ODD = "é\x1b\x7f\x9b\u202e\u2028\u200f\r"


def test_text_loses_its_controls_and_json_keeps_them_as_escapes(capsys):
    say(ODD)
    assert capsys.readouterr().out == "é???????\n"
    say_json([ODD + "\U0001f511"])
    printed = capsys.readouterr().out
    assert printed.isascii() and printed.replace("\n", "").isprintable()
    assert json.loads(printed) == [ODD + "\U0001f511"]


def test_a_cell_makes_no_row_of_its_own_and_pads_no_other_without_end(capsys):
    say_table(["A", "B"], [["a\nforged", 1], ["x" * 10_000, 2]])
    assert [len(line) for line in capsys.readouterr().out.splitlines()] == [203, 203, 10_003]


def test_a_terminal_that_is_not_utf8_gets_what_it_can_show(tmp_path):
    (tmp_path / "k").write_bytes(keytab.encode([keytab.Entry("鍵@R", 1, 18, b"k")]))
    assert (
        " ?@R "
        in provision(tmp_path, "keytab", "show", "k", env={**os.environ, "PYTHONIOENCODING": "ascii"}).stdout
    )


def shell(folder, script):
    done = run(["bash", "-o", "pipefail", "-c", script, PROVISION], check=False, cwd=folder)
    assert "Traceback" not in done.stderr and "Exception ignored" not in done.stderr
    return done


def test_closed_or_full_output_gives_a_message(tmp_path):
    (tmp_path / "inventory.yaml").write_text(SMALLEST)
    closed = shell(tmp_path, '"$0" build --out out >&-')
    assert (closed.returncode, "Standard output is closed" in closed.stderr) == (1, True)
    assert not (tmp_path / "out").exists()
    gone = "exec 3> >(:); wait $!;"  # A pipe whose reader has ended.
    for script in '"$0" validate >/dev/full', f'{gone} "$0" validate >&3', '"$0" --help >/dev/full':
        failed = shell(tmp_path, script)
        assert (failed.returncode, len(failed.stderr.splitlines())) == (1, 1), failed.stderr


def test_a_run_needs_no_standard_input_or_error(tmp_path):
    (tmp_path / "inventory.yaml").write_text(SMALLEST)
    assert shell(tmp_path, '"$0" build --out out <&- 2>&-').returncode == 0
    assert shell(tmp_path, '"$0" build --out out 2>/dev/full').returncode == 0
    assert "nothing was given" in shell(tmp_path, '"$0" backup saved <&-').stderr


def test_the_version_is_the_packages(tmp_path):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert provision(tmp_path, "--version").stdout == f"provision {project['version']}\n"
