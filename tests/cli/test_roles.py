"""The list of roles, and what is suggested for a name that is not on it."""

import json

import pytest

from provision.commands.roles import role_rows
from provision.inventory.importing.roles import suggest_role
from tests.cli.running import SMALLEST, provision


def test_it_needs_no_inventory_and_follows_one_that_is_there(tmp_path):
    listed = provision(tmp_path, "roles").stdout
    (line,) = (each for each in listed.splitlines() if each.startswith("namenode "))
    assert all(each in line for each in ("hdfs/_HOST", "9871", "keystore from 3.3.1"))
    own = f"{SMALLEST}naming: ambari\nroles: {{namenode: {{tls_ports: [1]}}}}\n"
    own += "groups: {all: {roles: [namenode]}}\n"
    (row,) = json.loads(provision(tmp_path, "roles", "namenode", "--json", inventory=own).stdout)
    assert (row["principals"][0], row["tls_ports"]) == ("nn/_HOST@HADOOP.EXAMPLE.COM", [1])
    assert len(row["hosts"]) == 4 and row["reloads"]["settings"] is False


@pytest.mark.parametrize(
    ("arguments", "more"),
    [
        (["roles", "hbase-rs"], ""),
        (["validate"], "groups: {all: {roles: [hbase-rs]}}"),
        (["validate"], "roles: {hbase-rs: {restart: x}}"),
        (["validate"], "playbooks: books"),
        (["node", "add", "new.example.com", "--role", "hbase-rs", "--dry-run"], ""),
    ],
)
def test_every_place_that_names_a_role_suggests_one(tmp_path, arguments, more):
    (tmp_path / "books").mkdir()
    (tmp_path / "books/own.yaml").write_text("rules: [{roles: [hbase-rs]}]")
    done = provision(tmp_path, *arguments, inventory=f"{SMALLEST}{more}\n", expect=2)
    assert "did you mean 'hbase-regionserver'?" in done.stderr


def test_suggestions_know_abbreviations_parts_and_slips():
    roles = [each.role for each in role_rows(None, [])]
    wanted = {
        "historyserver": "'jobhistory'",
        "HISTORY_SERVER": "'jobhistory'",
        "NameNode": "'namenode'",
        "datanodes": "'datanode'",
        "resourcemanger": "'resourcemanager'",
        "kafka-broker": "'kafka'",
        "hive-server": "'hiveserver2'",
        "hbase": "'hbase-client' or 'hbase-master' or 'hbase-regionserver'",
        "yarn": "'resourcemanager' or 'nodemanager'",
        "journal": "'journalnode'",
    }
    assert {name: suggest_role(name, roles) for name in wanted} == {
        name: f"; did you mean {each}?" for name, each in wanted.items()
    }
    assert suggest_role("postgres", roles) == "; `provision roles` lists them"
