"""From real daemons that were secured by hand, to an inventory, to new keys under load."""

import os
from types import SimpleNamespace

import pytest
import yaml

from tests.discovery import by_hand
from tests.hadoop.secured import EDGE, MASTER, WORKER
from tests.hadoop.test_secure_cluster import reading_and_writing
from tests.lab import Lab
from tests.lab.hadoop import Hadoop

pytestmark = pytest.mark.lab

ROLES = {MASTER: ["namenode", "resourcemanager"], WORKER: ["datanode", "nodemanager"], EDGE: []}


@pytest.mark.parametrize("name", os.environ.get("SECURED_AS", "tdp").split())
def test_discover_adopt_and_rotate_fail_no_read_or_write(name):
    """Each style takes a start of the cluster. `SECURED_AS="guide ambari tdp"` tries them all."""
    style = by_hand.STYLES[name]
    with Lab(list(ROLES), own_network=True, accounts=["etl"]) as lab:
        daemons = Hadoop(lab, ROLES, changes=by_hand.site_changes(style))
        by_hand.add_stores(lab, [MASTER, WORKER])
        keytabs = by_hand.lay_out(lab, style, ROLES)
        edge = lab.host(EDGE)
        etl = style.keytab("etl")
        edge.run(f"chown etl {etl}; mkdir /etc/etl; ln -s {etl} /etc/etl/etl.keytab")
        for host in lab.hosts:
            # As the site's own start scripts would.
            cases = "".join(f"{role}) HADOOP_CONF_DIR={style.folder(role)} ;; " for role in ROLES[host.name])
            line = f"case $command in {cases}*) HADOOP_CONF_DIR={style.conf} ;; esac"
            host.run(
                [
                    "sed",
                    "-i",
                    f"/^export HADOOP_CONF_DIR/i {line}",
                    *(f"/usr/local/bin/{each}" for each in ("hadoop", "hdfs", "yarn")),
                ]
            )
        master = lab.host(MASTER)
        master.run(["kinit", "-kt", style.keytab("nn"), f"nn/{MASTER}"], user="hdfs")
        daemons.start_all()

        with reading_and_writing(SimpleNamespace(lab=lab, daemons=daemons), edge) as failures:
            assert failures() == []
            lab.provision("discover", MASTER, EDGE, "--follow")
            text = (lab.work / "inventory.yaml").read_text()
            groups = yaml.safe_load(text)["groups"].values()
            assert {each["hosts"][0]: each["roles"] for each in groups} == {
                h: its for h, its in ROLES.items() if its
            }
            assert "No daemon runs" not in text
            assert "no jar tells" not in text
            by_hand.assert_no_key_to_change(lab)
            by_hand.assert_rotation_reaches(lab, keytabs)
            assert failures() == []
            assert all(daemon.running for daemon in daemons.daemons.values())

            lab.kadmin(f"cpw -randkey nn/{MASTER}")  # The loop can tell.
            assert failures()
