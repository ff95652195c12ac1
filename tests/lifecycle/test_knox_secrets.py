"""Knox's master secret and signing key. tests/products shows that Knox itself can use them."""

import pytest

from keystore import stores
from provision.formats.settings import edit, read
from tests.lab import Lab
from tests.verify.report import Report

pytestmark = pytest.mark.lab

SECURITY = "/var/lib/knox/data/security"
MASTER, SIGNING, KEYSTORE = (
    f"{SECURITY}/master",
    f"{SECURITY}/keystores/gateway.jks",
    "/etc/knox/conf/gateway-keystore.jks",
)


def test_the_stores_follow_the_master_secret_which_outlives_the_role():
    with Lab(1, accounts=["knox"]) as lab:
        (host,) = lab.hosts

        def apply(role):
            inventory = lab.inventory(
                f"hadoop: {{}}\ntls: {{reload_seconds: 0}}\ngroups: {{all: {{roles: [{role}]}}}}"
            )
            lab.provision("apply", "--yes", inventory=inventory)

        apply("knox")
        made = read("knox-master", host.read(MASTER))["master"]
        assert all(stores.decode(host.read(path), made).credentials for path in (SIGNING, KEYSTORE))

        host.path(MASTER).write_bytes(edit("knox-master", None, {"master": "their own secret"}))
        theirs = [host.read(MASTER), host.read(SIGNING)]
        assert "does not open" in Report(lab, "--only", "tls").only_failure("certificate", host)
        for role in ("knox", "client", "knox"):
            apply(role)
            assert [host.read(MASTER), host.read(SIGNING)] == theirs
        assert stores.decode(host.read(KEYSTORE), "their own secret").credentials
