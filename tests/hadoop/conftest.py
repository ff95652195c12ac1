from pathlib import Path

import pytest

from tests.lab import Lab, jdk
from tests.lab.hadoop import distribution
from tests.lab.machine import run


@pytest.fixture(scope="module")
def hadoop():
    """Asks on a machine whose default realm is not the cluster's, as one joined to a domain has it."""
    with Lab(realm=False) as lab:
        distribution.install()

        def ask(content, *questions):
            (lab.dir / "site.xml").write_bytes(content)
            realm = ["-Djava.security.krb5.realm=CORP.TEST", "-Djava.security.krb5.kdc=127.0.0.1"]
            source = Path(__file__).with_name("AskHadoop.java")
            java = ["java", *jdk.QUICK_START, *realm, "-cp", f"{distribution.HOME}/lib/*", source]
            return run([*java, lab.dir / "site.xml", *questions]).stdout.splitlines()

        yield ask
