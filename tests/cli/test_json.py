"""`--json` outputs only gain keys, and are as their published schemas say.

json-VERSION.txt lists what that release printed, as `promises` gives it. Add one for each release.
"""

import json
from pathlib import Path

import jsonschema
import pytest
import typer

from provision.cli.json_schemas import OUTPUTS, schema
from provision.cli.main import app
from tests.cli.json_outputs import check, promises
from tests.lab import Lab
from tests.lifecycle.hosts import CONF, inventory

HERE = Path(__file__).parent
PUBLISHED = HERE.parents[1] / "docs/json"
RUNS = ("plan", "apply", "build", "rollback", "node", "rotate", "restart")


def output_of(command):
    words = command.split()
    return "run" if words[0] in RUNS else words[0] if words[0] in OUTPUTS else "-".join(words[:2])


def commands(command, name=""):
    if any("--json" in each.opts for each in command.params):
        yield name
    for word, each in getattr(command, "commands", {}).items():
        yield from commands(each, f"{name} {word}")


def test_the_published_schemas_are_current():
    published = {file.name: file.read_text() for file in PUBLISHED.iterdir()}
    current = {f"{name}.schema.json": schema(name) for name in OUTPUTS}
    assert published == current, "run: python -m provision.cli.json_schemas docs/json"


def test_every_command_that_prints_json_has_a_schema():
    outputs = set(map(output_of, commands(typer.main.get_command(app))))
    assert outputs == OUTPUTS.keys() - {"audit-report-by", "report"}


@pytest.mark.parametrize("release", sorted(HERE.glob("json-*.txt")), ids=lambda path: path.stem)
def test_every_key_of_a_release_remains_with_its_type(release):
    today = {line for name in OUTPUTS for line in promises(name, schema(name))}
    today |= {f"{line} optional" for line in today}
    assert [line for line in release.read_text().splitlines() if line not in today] == []


def test_a_missing_mistyped_or_unlisted_key_is_noticed():
    check('{"adopted": [], "applied": true}', schema("adopt"))
    for wrong in {"adopted": []}, {"adopted": 1, "applied": True}, {"adopted": [], "applied": True, "x": 1}:
        with pytest.raises(jsonschema.ValidationError):
            check(json.dumps(wrong), schema("adopt"))


@pytest.mark.lab
def test_real_outputs_fit_their_schemas():
    with Lab(2) as lab:

        def printed(command):
            done = lab.provision(*command.split(), "--json", expect=None)
            return check(done.stdout, schema(output_of(command)))

        lab.kadmin("addprinc -randkey etl")
        lab.hosts[0].write(f"{CONF}/ssl-client.xml", "<configuration/>")
        (lab.work / "inventory.yaml").write_text(inventory(lab.names, tls="reload_seconds: 1"))
        assert printed("validate")["valid"]
        assert printed("plan")["files"]
        assert printed("apply --yes")["steps"]
        assert printed("adopt etl --yes")["adopted"]
        assert printed("rotate keys etl --dry-run")["steps"]
        assert printed(f"node remove {lab.names[1]} --dry-run")["withdrawals"]
        assert printed("verify --only keytabs")["findings"]
        assert printed("status")["certificates"]
        assert printed(f"keytab show {lab.hosts[0].path(CONF)}/hdfs.keytab")["entries"]
        assert all(printed(command) for command in ("principals", "history", "replaced", "roles", "restart"))
        lab.hosts[1].stop()
        assert printed("apply")["failures"]
