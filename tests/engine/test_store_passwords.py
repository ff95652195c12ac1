"""A store's password changes in every settings file that states it, also in a run that is only for TLS."""

from itertools import count

import pytest

from provision.commands.restart import Restart
from provision.commands.rotate_tls import RotatePasswords
from provision.model.files import password_keys
from tests.engine.simulation import H1, Cluster, Crash

KAFKA = "/etc/kafka/conf/server.properties"


def running(*roles):
    cluster = Cluster(1, groups={"all_of_it": {"hosts": [H1], "roles": list(roles)}}, hadoop={})
    assert cluster.apply().is_finished
    return cluster


def password(cluster):
    return cluster.records.hosts[H1].passwords["keystore-password"].value


def test_a_rotation_leaves_the_old_password_in_no_products_settings():
    cluster = running("kafka", "oozie", "sqoop", "trino", "solr", "hiveserver2", "spark-history", "azkaban")
    old = password(cluster)
    paths = [file.path for file in cluster.desired.hosts[H1].files if password_keys(file)]
    stating = [path for path in paths if old in cluster.read(H1, path)]
    plan = cluster.preview(RotatePasswords())
    assert cluster.do(RotatePasswords()).is_finished and plan.files == cluster.summary.files
    assert KAFKA in stating and all(password(cluster) in cluster.read(H1, path) for path in stating)
    assert password(cluster) != old and cluster.apply().changes == []


@pytest.mark.parametrize("command", [Restart(), RotatePasswords()], ids=["restart", "again"])
def test_the_next_run_for_tls_finishes_one_that_was_killed(command):
    cluster = running("kafka")
    for steps in count():
        cluster.steps_left = steps
        try:
            cluster.do(RotatePasswords())
            break
        except Crash:
            assert cluster.do(command).is_finished and password(cluster) in cluster.read(H1, KAFKA)
    assert steps > 4


def test_new_certificates_leave_those_settings_alone():
    cluster = running("kafka")
    before = cluster.read(H1, KAFKA)
    cluster.sections["hadoop"] = {"settings": {"server.properties": {"super.users": "User:ops"}}}
    assert cluster.rotate_certs().is_finished and cluster.read(H1, KAFKA) == before
