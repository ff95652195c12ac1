"""Hosts with the same settings share the work of comparing them."""

import pytest
from typer.testing import CliRunner

from provision.cli.main import app
from provision.files.settings import SettingsHandler
from tests.cli.running import NO_SSH

INVENTORY = """\
realm: HADOOP.EXAMPLE.COM
hadoop: {{}}
groups:
  masters: {{hosts: [nn1.example.com], roles: [namenode]}}
  workers: {{hosts: ["dn[01:{workers:02}].example.com"], roles: [datanode]}}
"""


def comparisons_of_hdfs_site(folder, workers):
    folder.mkdir()
    (folder / "inventory.yaml").write_text(INVENTORY.format(workers=workers) + NO_SSH)
    paths, compare = [], SettingsHandler.compare

    def counted(handler, ready):
        paths.append(handler.file.path)
        return compare(handler, ready)

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(SettingsHandler, "compare", counted)
        done = CliRunner().invoke(app, ["build", "--out", "out", "--dry-run"])
    assert done.exit_code == 0, done.output
    return sum(path.endswith("/hdfs-site.xml") for path in paths)


def test_more_like_hosts_need_no_more_comparisons(tmp_path):
    few = comparisons_of_hdfs_site(tmp_path / "few", 2)
    assert comparisons_of_hdfs_site(tmp_path / "many", 12) == few > 0
