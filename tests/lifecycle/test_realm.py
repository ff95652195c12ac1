"""One MIT realm through a restore, a clone, a neighbour and a killed run, in that order."""

import os
import re

import pytest

from tests.kdc import rigs
from tests.lab import REALM, Lab
from tests.lifecycle.hosts import CONF, SHARED_KEYTAB, inventory, keytabs_work, listed, stolen_copy

pytestmark = pytest.mark.lab

HDFS = f"{CONF}/hdfs.keytab"
KRBTGT = f"krbtgt/{REALM}"


@pytest.fixture(scope="module")
def lab():
    with Lab(6) as lab:
        lab.provision("apply", inventory=inventory(lab.names[:3], tls=None))
        yield lab


def dumped(lab):
    path = stolen_copy(lab, "/dev/null")
    lab.kdc.run(["kdb5_util", "dump", path])
    return path


def load(lab, dump):
    lab.kdc.run(["kdb5_util", "load", dump])


def kvnos_on_kdc(lab, name):
    return sorted({int(kvno) for kvno in re.findall(r"\nKey: vno (\d+)", lab.kadmin(f"getprinc {name}"))})


def killed_after(lab, request, *arguments, **options):
    """Runs a command with a kadmin.local that kills it, once the KDC has carried out that request."""
    wrapper = lab.dir / "killing/kadmin.local"
    lab.machine.write(
        wrapper,
        f"""#!/bin/sh
requests=$(cat)
replies=$(printf '%s\\n' "$requests" | stdbuf -oL /usr/sbin/kadmin.local "$@" 2>&1)
case $requests in *'"{request}"'*)
    pid=$PPID
    until grep -qa bin/provision /proc/$pid/cmdline; do
        pid=$(awk '/^PPid/ {{print $2}}' /proc/$pid/status)
    done
    kill -9 $pid
esac
printf '%s\\n' "$replies"
""",
        mode=0o755,
    )
    lab.provision(*arguments, env={"PATH": f"{wrapper.parent}:{os.environ['PATH']}"}, expect=-9, **options)


def test_a_dump_from_before_a_theft_and_a_rotation_brings_no_key_back(lab):
    *staying, stolen = lab.hosts[:3]
    keys = [(stolen_copy(lab, host.path(HDFS)), f"hdfs/{host}") for host in (staying[0], stolen)]
    keys.append((stolen_copy(lab, stolen.path(SHARED_KEYTAB)), "etl"))
    dump = dumped(lab)
    lab.provision("node", "remove", stolen.name, "--compromised", "--yes")
    lab.provision("rotate", "keys", "--compromised", "--yes")
    load(lab, dump)
    assert all(lab.logs_in(*each) for each in keys)
    assert "gone back to a retired key" in lab.provision("apply").stdout
    assert not any(lab.logs_in(*each) for each in keys)
    assert keytabs_work(lab, *staying)
    assert kvnos_on_kdc(lab, "etl") == [3]


def test_a_killed_change_of_krbtgt_is_finished_and_survives_a_restore(lab):
    dump = dumped(lab)
    killed_after(lab, "cpw", "kdc", "rotate-krbtgt", "--compromised", "--yes")
    assert kvnos_on_kdc(lab, KRBTGT) == [2]
    assert "krbtgt" in lab.provision("status").stdout.partition("Unfinished")[2]
    lab.provision("apply")
    load(lab, dump)
    assert kvnos_on_kdc(lab, KRBTGT) == [1]
    lab.provision("apply")
    assert kvnos_on_kdc(lab, KRBTGT) == [2]


def test_a_clone_that_is_added_and_stolen_opens_nothing(lab):
    original, clone = lab.hosts[0], lab.hosts[3]
    clone.write(HDFS, original.read(HDFS), owner="hdfs", group="hadoop", mode=0o400)
    disk = stolen_copy(lab, clone.path(HDFS))
    lab.provision("node", "add", clone.name, "--yes")
    assert {name for _, name, _, _ in listed(clone.path(HDFS))} == {f"hdfs/{clone}", f"host/{clone}"}
    assert not lab.logs_in(disk, f"hdfs/{original}")
    lab.provision("node", "remove", clone.name, "--compromised", "--yes")
    assert {each[3] for each in listed(disk)}.isdisjoint(each[3] for each in listed(original.path(HDFS)))
    assert keytabs_work(lab, original)


def test_a_found_key_is_not_delivered_from_cron(lab):
    host, text = lab.hosts[4], (lab.work / "inventory.yaml").read_text()
    lab.kadmin(f"addprinc -randkey host/{host}")
    assert f"host/{host}" in lab.provision("node", "add", host.name, expect=1).stderr
    assert not host.path(HDFS).exists()
    lab.provision("apply", "--yes")
    assert keytabs_work(lab, host)
    lab.provision("apply", "--yes", inventory=text, expect=1)
    assert f"host/{host}@{REALM}" in lab.kdc.principals()
    lab.provision("adopt", "host/*", "--yes")
    lab.provision("apply")
    assert f"host/{host}@{REALM}" not in lab.kdc.principals()


def test_a_neighbour_needs_a_name_and_owns_only_what_it_created(lab):
    host, dev = lab.hosts[5], lab.dir / "dev"
    dev.mkdir()
    before = lab.kdc.principals()
    refusal = lab.provision("apply", inventory=inventory([host], tls=None, extra=""), work=dev, expect=1)
    assert ("`cluster: dev`" in refusal.stderr, lab.kdc.principals()) == (True, before)

    named = inventory([host], tls=None, extra="cluster: dev\n")
    killed_after(lab, "addprinc", "apply", inventory=named, work=dev)
    assert "provision:" not in lab.kadmin(f"getstrs host/{host}")
    lab.provision("apply", work=dev)
    shown = lab.kadmin(f"getstrs host/{host}", f"getprinc host/{host}")
    assert re.search(r"provision: provision:\w+:dev\n.*renewable life: 7 days 00:00:00", shown, re.DOTALL)

    sharing = inventory([host], tls=None) + "cluster: dev\n"
    assert "another name" in lab.provision("apply", "--yes", inventory=sharing, work=dev, expect=1).stderr
    assert "Left alone: etl" in lab.provision("adopt", "*", "--yes", work=dev).stdout
    lab.provision("rotate", "keys", "--yes", work=dev, expect=1)
    assert not host.path(SHARED_KEYTAB).exists()
    lab.provision("plan", "--check")
    assert lab.logs_in(lab.hosts[0].path(SHARED_KEYTAB), "etl")


def test_a_restore_is_noticed_where_the_kdc_hides_its_keys():
    with rigs.kadmin_with_ticket_and_no_extract(hosts=2) as rig:
        lab, (staying, stolen) = rig.lab, rig.lab.hosts
        lab.provision("apply", inventory=inventory(lab.names, kdc="backend: kadmin", tls=None))
        dump = dumped(lab)
        keys = [(stolen_copy(lab, stolen.path(HDFS)), f"hdfs/{stolen}")]
        keys.append((stolen_copy(lab, stolen.path(SHARED_KEYTAB)), "etl"))
        lab.provision("node", "remove", stolen.name, "--compromised", "--yes")
        load(lab, dump)
        assert all(lab.logs_in(*each) for each in keys)
        lab.provision("apply")
        assert not any(lab.logs_in(*each) for each in keys)
        assert lab.decrypts(staying.path(SHARED_KEYTAB), "etl")
