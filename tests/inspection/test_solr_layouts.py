"""A Solr that our files would not secure is refused, with a remedy that works."""

import json

import pytest

from tests.inspection.support import daemon
from tests.lab import REALM, Lab

pytestmark = pytest.mark.lab

JARS = "/opt/solr/server/solr-webapp/webapp/WEB-INF/lib"


def test_a_tarball_with_a_home_of_its_own_is_found_and_solr_10_is_refused():
    with Lab(1, accounts=["solr"]) as lab:
        (host,) = lab.hosts
        inventory = {"realm": REALM, "hosts": [{"name": host.name, "roles": ["solr"]}], "hadoop": {}}

        def apply(expect=1, **directories):
            text = json.dumps(inventory | {"directories": directories})
            done = lab.provision("apply", "--yes", inventory=text, expect=expect)
            return " ".join((done.stdout + done.stderr).split())

        host.write("/opt/solr/bin/solr.in.sh", "SOLR_MODULES=sql\n")
        host.write(f"{JARS}/solr-core-10.0.0.jar", "")
        daemon(lab, host, "-DSTOP.KEY=solrrocks", "-Dsolr.solr.home=/var/index", user="solr")
        assert "`directories: {solr-include: /opt/solr/bin}`" in apply()
        directories = {"solr-include": "/opt/solr/bin"}
        assert "no Kerberos from version 10" in apply(**directories)
        host.run(f"mv {JARS}/solr-core-10.0.0.jar {JARS}/solr-core-9.10.1.jar")
        assert "`directories: {solr: /var/index}`" in apply(**directories)
        apply(0, solr="/var/index", **directories)
        assert b"KerberosPlugin" in host.read("/var/index/security.json")
        modules = host.run(". /opt/solr/bin/solr.in.sh; echo $SOLR_MODULES", user="solr")
        assert modules.stdout == "sql,hadoop-auth\n"
