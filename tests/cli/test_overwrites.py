"""A command that writes a file here destroys nothing that it did not write."""

import os

import pytest

from tests.cli.running import SMALLEST, provision


@pytest.fixture
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("overwrites")
    provision(folder, "build", "--out", "out", inventory=f"{SMALLEST}kdc: {{servers: [kdc.example.com]}}\n")
    return folder


def test_a_link_or_a_device_is_not_replaced(folder, tmp_path):
    (tmp_path / "empty").touch()
    (link := tmp_path / "link.json").symlink_to("empty")
    os.mkfifo(pipe := tmp_path / "pipe.json")
    for command in ("plan", "--out", link), ("report", "--out", pipe), ("backup", link):
        assert "Name a plain file" in provision(folder, *command, expect=2).stderr
    assert link.is_symlink() and pipe.is_fifo()


@pytest.mark.parametrize("name", ["truststore.jks", "env.sh"])
def test_export_client_replaces_only_an_earlier_export(folder, tmp_path, name):
    export = "export", "client", "--out", tmp_path
    (theirs := tmp_path / name).write_text("theirs")
    assert name in provision(folder, *export, expect=2).stderr
    assert list(tmp_path.iterdir()) == [theirs] and theirs.read_text() == "theirs"
    theirs.unlink()
    provision(folder, *export)
    provision(folder, *export)
