import json

import msgspec
import pytest

from provision.cli.output import say_json
from provision.report.status import Status
from provision.report.summary import Line
from provision.state.schema import Revocation


@pytest.mark.parametrize("count", [0, 1, 500, 501, 1234])
def test_json_that_is_written_in_pieces_reads_as_one_document(capsys, count):
    lines = [Line(f"h{n}", "é\n\x1b") for n in range(count)]
    for value in (lines, Status(1.5, [], [], lines, ["a"]), {"lines": lines}, Revocation("h", leaves=True)):
        say_json(value)
        assert capsys.readouterr().out == json.dumps(msgspec.to_builtins(value), indent=2) + "\n"
