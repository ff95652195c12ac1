"""Who can read or replace a host's files: ACLs, open folders, closed files, links to the system's store."""

import json
import re
import subprocess
import sys

import pytest

from provision.formats import settings as formats
from tests.lab import Lab
from tests.lab.cluster import PROVISION
from tests.lifecycle.hosts import CONF, inventory, listed

pytestmark = pytest.mark.lab

KEYSTORE, TRUSTSTORE, KEYTAB = f"{CONF}/keystore.jks", f"{CONF}/truststore.jks", f"{CONF}/hdfs.keytab"
CORE_SITE = f"{CONF}/core-site.xml"
THEIR_SITE = formats.edit("xml", None, {"fs.s3a.secret.key": "hunter2"})
CACERTS = "/etc/ssl/certs/java/cacerts"


@pytest.fixture(scope="module")
def shared_lab():
    with Lab(8) as lab:
        yield lab


@pytest.fixture
def lab(shared_lab, tmp_path_factory):
    """Each test has a state of its own, and clean hosts and KDC."""
    lab = shared_lab
    lab.work = lab.dir / tmp_path_factory.mktemp("work").name
    lab.work.mkdir()
    yield lab
    lab.kadmin(*(f"delprinc -force {name}" for name in lab.kdc.principals() if ".lab.test@" in name))
    for host in lab.hosts:
        host.run("rm -rf /etc/hadoop")


def one_host(lab, extra=""):
    (lab.work / "inventory.yaml").write_text(inventory(lab.names[:1], extra=extra))
    return lab.hosts[0]


def can(host, user, flag, path):
    return host.run(["test", flag, path], user=user, check=False).returncode == 0


def planned(lab):
    return {line["path"]: line for line in json.loads(lab.provision("plan", "--json").stdout)["files"]}


def file_faults(lab):
    findings = json.loads(lab.provision("verify", "--json", expect=None).stdout)["findings"]
    return " ".join(f"{f['cause']} {f['remedy']}" for f in findings if f["check"] == "files" and f["cause"])


def test_an_acl_or_an_open_folder_is_drift(lab):
    host = one_host(lab)
    lab.provision("apply")
    files = KEYSTORE, KEYTAB, f"{CONF}/ssl-server.xml"
    host.run(["setfacl", "-m", "u:bob:r", *files])
    host.run(["chmod", "777", CONF])
    assert all(can(host, "bob", "-r", path) for path in files) and can(host, "bob", "-w", CONF)
    assert planned(lab).keys() == {*files, CONF}
    faults = file_faults(lab)
    assert all(f"{path} " in faults for path in (*files, CONF)) and "bob" in faults
    lab.provision("apply")
    assert not any(can(host, "bob", "-r", path) for path in files) and not can(host, "bob", "-w", CONF)
    assert can(host, "hdfs", "-r", KEYSTORE) and "bob" not in host.run(["getfacl", *files]).stdout
    assert file_faults(lab) == ""

    host.run(f"setfacl -m u:bob:rwx {CONF} && chmod 777 /etc/hadoop")
    lab.provision("apply")
    assert not can(host, "bob", "-w", CONF) and not can(host, "bob", "-w", "/etc/hadoop")

    host.run(["setfacl", "-m", "u:bob:r", KEYSTORE])
    host.hide("getfacl")
    try:
        assert planned(lab).keys() == {KEYSTORE}
    finally:
        host.run("umount /usr/bin/getfacl")


def test_a_folder_that_was_open_before_our_time_is_closed_only_with_consent(lab):
    host = one_host(lab)
    host.run(f"install -d -m 777 {CONF}")
    assert CONF in lab.provision("apply", expect=1).stderr
    assert can(host, "bob", "-w", CONF)
    lab.provision("apply", "--yes")
    assert not can(host, "bob", "-w", CONF)


@pytest.mark.parametrize(("folder", "mode"), [(CONF, "700"), ("/etc/hadoop", "750")])
def test_a_folder_that_a_daemon_cannot_enter_is_named_with_a_remedy(lab, folder, mode):
    host = one_host(lab)
    host.run(["install", "-d", "-m", mode, folder])
    remedies = re.findall(r"`(setfacl [^`]*)`", lab.provision("apply", expect=1).stderr)
    assert not can(host, "hdfs", "-r", KEYTAB)
    host.run(" && ".join(remedies))
    lab.provision("apply")
    assert can(host, "hdfs", "-r", KEYTAB) and can(host, "mapred", "-r", KEYSTORE)
    host.run(f"setfacl -b {folder} && chgrp hadoop {folder} && chmod 750 {folder}")
    lab.provision("apply")


def test_a_new_link_to_a_file_of_theirs_is_written_through_only_with_consent(lab):
    host, theirs = one_host(lab), "/etc/hadoop/company.jks"
    lab.provision("apply")
    host.write(theirs, "theirs")
    host.run(["ln", "-sf", theirs, KEYSTORE])
    assert theirs in lab.provision("apply", expect=1).stderr
    assert host.read(theirs) == b"theirs"
    lab.provision("apply", "--yes")
    host.run(f"echo damaged >{theirs}")
    assert "repair" in lab.provision("apply").stdout


def test_their_acl_survives_an_edit_and_a_rollback_and_its_mask_gives_the_group_nothing(lab):
    host = one_host(lab, "hadoop: {}\n")
    host.write(CORE_SITE, THEIR_SITE, group="alice", mode=0o600)
    host.run(["setfacl", "-m", "u:hdfs:r", CORE_SITE])
    complaint = lab.provision("apply", "--yes", expect=1).stderr
    assert b"kerberos" in host.read(CORE_SITE)
    assert f"mapred cannot read {CORE_SITE}" in complaint and "hdfs cannot" not in complaint
    assert f"mapred cannot read {CORE_SITE}" in file_faults(lab)
    host.run(["setfacl", "-m", "g:hadoop:r", CORE_SITE])
    lab.provision("apply")
    acl = host.run(["getfacl", CORE_SITE]).stdout
    lab.provision("rollback", "--yes")
    assert (host.read(CORE_SITE), host.run(["getfacl", CORE_SITE]).stdout) == (THEIR_SITE, acl)
    assert can(host, "hdfs", "-r", CORE_SITE) and not can(host, "alice", "-r", CORE_SITE)


def test_a_keytab_with_others_keys_stays_closed_until_its_owner_opens_it(lab):
    host = one_host(lab)
    host.write(KEYTAB, lab.keytab("backup").read_bytes(), mode=0o600)
    complaint = lab.provision("apply", "--yes", expect=1).stderr
    assert not can(host, "hdfs", "-r", KEYTAB)
    remedy = f"setfacl -m u:hdfs:r {KEYTAB}"
    assert remedy in complaint and remedy in file_faults(lab)
    host.run(remedy)
    lab.provision("apply", "--yes")
    assert {name for _, name, _, _ in listed(host.path(KEYTAB))} >= {"backup", f"hdfs/{host}"}
    assert can(host, "hdfs", "-r", KEYTAB) and file_faults(lab) == ""


def test_a_keytab_that_the_daemon_already_reads_by_its_group_is_taken_over(lab):
    host = one_host(lab)
    theirs = lab.keytab("backup").read_bytes()
    host.write(KEYTAB, theirs, group="alice", mode=0o640)
    assert "someone new read" in lab.provision("apply", "--yes", expect=1).stderr
    assert host.read(KEYTAB) == theirs
    host.run(["chgrp", "hadoop", KEYTAB])
    lab.provision("apply", "--yes")
    assert host.run(["stat", "-c", "%U %a", KEYTAB]).stdout == "hdfs 400\n"


def test_a_link_to_the_systems_truststore_gives_way_to_a_copy(lab):
    host = one_host(lab)
    client = {"ssl.client.truststore.location": TRUSTSTORE, "ssl.client.truststore.password": "changeit"}
    host.write(f"{CONF}/ssl-client.xml", formats.edit("xml", None, client))
    host.run(["ln", "-s", CACERTS, TRUSTSTORE])

    def entries(path):
        return host.run(["keytool", "-list", "-keystore", path, "-storepass", "changeit"]).stdout.count(
            "SHA-256"
        )

    system = host.read(CACERTS), host.run(["stat", "-c", "%i %a %z", CACERTS]).stdout
    assert CACERTS in json.dumps(planned(lab)[TRUSTSTORE])
    lab.provision("apply", "--yes")
    assert not host.path(TRUSTSTORE).is_symlink() and entries(TRUSTSTORE) > entries(CACERTS) > 0

    host.run(["ln", "-sf", CACERTS, TRUSTSTORE])
    lab.provision("rotate", "ca", "--drop-inherited", "--yes", expect=1)
    lab.provision("apply", "--yes")
    assert entries(TRUSTSTORE) < entries(CACERTS)
    one_host(lab, f"files: {{truststore.jks: {{path: {CACERTS}}}}}\n")
    assert "the system's own truststore" in lab.provision("apply", "--yes", expect=1).stderr
    assert (host.read(CACERTS), host.run(["stat", "-c", "%i %a %z", CACERTS]).stdout) == system


def peak_megabytes(lab, *arguments):
    timed = [sys.executable, "-c", MEASURE, PROVISION, *arguments]
    done = subprocess.run(
        timed, cwd=lab.work, env=lab.environment(), capture_output=True, text=True, check=True
    )
    return int(done.stdout.split()[-1]) >> 10, done.stdout + done.stderr


MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def test_large_files_and_floods_on_many_hosts_take_bounded_memory(lab):
    """The bound leaves room for one host's answer, and not for all of them at once."""
    (lab.work / "inventory.yaml").write_text(inventory(lab.names, extra=""))
    for host in lab.hosts:
        host.run(f"mkdir -p {CONF} && cd {CONF} && for f in hdfs.keytab mapred.keytab keystore.jks; do "
                 "echo $f $(hostname) >$f; truncate -s 5M $f; done")  # fmt: skip
    peak, said = peak_megabytes(lab, "plan")
    assert peak < 220 and "replace a file that provision did not write" in said
    peak, said = peak_megabytes(lab, "verify")
    assert peak < 220 and KEYTAB in said
    for host in lab.hosts[:4]:
        host.run(f"echo small >{KEYTAB}")
        host.write("/usr/local/bin/base64", "#!/bin/sh\nexec cat /dev/zero\n", mode=0o755)
    try:
        peak, said = peak_megabytes(lab, "plan", "--limit", ",".join(lab.names[:4]))
    finally:
        for host in lab.hosts[:4]:
            host.run("rm /usr/local/bin/base64")
    assert peak < 220 and "printed more than the limit" in said
