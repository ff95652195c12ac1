"""A command that fails and quotes the keytab does not get any of its key into our message."""

import base64
import re

import pytest

from keystore import keytab
from provision.hosts.external import WithExternalKeytabs
from provision.model.external import PATH, ExternalKeytab
from provision.model.observed import ChangeSet, Edit
from provision.model.ssh_target import SshTarget
from provision.model.value import Secret
from provision.transport.pool import Pool

NAME, KEY = "external=job", bytes(range(224, 256))


@pytest.mark.parametrize(
    "quoting",
    ["base64", "base64 -w0", "echo $(base64)", r"base64 | tr '+/' '-_'", "od -An -tx1", "od -tx2", "cat"],
)
def test_the_cause_is_shown_and_the_key_is_not(tmp_path, quoting):
    content = keytab.encode([keytab.Entry("a-nightly-job@R.TEST", 1, 18, KEY)])
    assert 20 < len(base64.encodebytes(content).splitlines()[-1]) < 44
    command = ExternalKeytab(f"{{ echo denied:; {quoting}; }} >&2; exit 7", None, 60)
    edit = Edit("write", PATH, None, "root", "root", 0o400, Secret(content))
    with Pool() as pool:
        target = WithExternalKeytabs(pool, {NAME: command}, str(tmp_path), lambda _: "")
        ((_, error),) = target.install([ChangeSet(SshTarget(NAME), (edit,))])
    assert re.search(r"status 7: denied: <not shown>=*\. Fix", str(error))
