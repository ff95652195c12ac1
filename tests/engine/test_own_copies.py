"""A service's own copies of the shared files, where it has been reading the shared ones."""

from provision.model.value import replace
from tests.engine.simulation import H1, Cluster

COPIES = "/etc/kafka/conf/kafka-keystore.jks", "/etc/kafka/conf/kafka-ssl-server.xml"


def test_adding_them_after_an_upgrade_restarts_nothing_and_renewing_them_does():
    cluster = Cluster(
        1,
        groups={"brokers": {"hosts": [H1], "roles": ["kafka"]}},
        roles={"kafka": {"on_change": {"command": "restart"}}},
        shared_files=True,
    )
    assert cluster.apply().commands
    deployment = cluster.records.deployments[H1]
    files = {path: record for path, record in deployment.files.items() if path not in COPIES}
    cluster.records.deployments[H1] = replace(deployment, files=files)
    for path in COPIES:
        del cluster.files[H1][path]
    report = cluster.apply(consents=False)
    assert ({change.path for change in report.changes}, report.commands) == (set(COPIES), [])
    assert cluster.rotate_certs().commands
