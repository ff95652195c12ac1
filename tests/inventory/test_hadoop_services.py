"""What the inventory makes of the KMS, HttpFS, the timeline server and the container executor."""

import pytest

from tests.inventory.support import desired, refusal, values

PROVIDER = "hadoop.security.key.provider.path"
HOSTS = "hosts: [{name: 'k[1:2].x', roles: [kms]}, {name: t.x, roles: [timelineserver]}, edge.x]\n"


@pytest.mark.parametrize(("tls", "scheme"), [("true", "https"), ("false", "http")])
def test_clients_are_pointed_at_every_key_server(tls, scheme):
    edge = desired(f"{HOSTS}hadoop: {{}}\ntls: {tls}").hosts["edge.x"]
    assert values(edge, "core-site.xml")[PROVIDER] == f"kms://{scheme}@k1.x;k2.x:9600/kms"
    assert values(edge, "yarn-site.xml")["yarn.timeline-service.http-authentication.type"] == "kerberos"


def test_a_cluster_without_those_roles_gets_none_of_their_settings():
    edge = desired("hosts: [{name: n.x, roles: [namenode]}, edge.x]\nhadoop: {}").hosts["edge.x"]
    assert PROVIDER not in values(edge, "core-site.xml")
    assert not [key for key in values(edge, "yarn-site.xml") if "timeline" in key]


@pytest.mark.parametrize("role", ["kms", "httpfs"])
def test_those_that_hadoop_2_runs_in_tomcat_are_refused(role):
    assert "only for clusters with version=3" in refusal(
        f"hosts: [{{name: a.x, roles: [{role}]}}]\nhadoop: {{version: 2}}"
    )


@pytest.mark.parametrize(
    ("role", "section", "warns"),
    [
        ("nodemanager", "{container_executor: false}", True),
        ("mapred", "{container_executor: false, version: 2}", True),
        ("nodemanager", "{}", False),
        ("datanode", "{container_executor: false}", False),
        ("mapred", "{container_executor: false, version: 1}", False),
    ],
)
def test_reducers_need_the_container_executor_on_yarn(role, section, warns):
    warnings = desired(f"hosts: [{{name: a.x, roles: [{role}]}}]\nhadoop: {section}").warnings
    assert any("reducers fail for every user but yarn" in each for each in warnings) == warns
