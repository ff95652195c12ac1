"""Whatever a name holds, the terminal gets plain text."""

import json
import os

from keystore import keytab
from provision.cli.output import say, say_json, say_table
from tests.cli.running import provision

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
