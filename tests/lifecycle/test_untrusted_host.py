"""One host's words and files are all shell, escapes and other hosts' names. They stay text."""

import json
import time

import pytest

from keystore import keytab, stores
from keystore.keys import new_key
from provision.formats import settings
from tests.keystore.self_signed import self_signed
from tests.lab import REALM, Lab
from tests.lifecycle.hosts import CONF, inventory, keytabs_work, listed, snapshot, store

pytestmark = pytest.mark.lab

ESCAPES = "\x1b[2J\x9b2J\u202e\r\x07"
IN_XML = "\x9b2J\u202e"  # XML cannot hold the others.
MARK = "/run/lab/ran"  # The lab's own, which its hosts share.
SHELL = f"'$(touch {MARK})`touch {MARK}`\";touch {MARK};"
REPORTS = (["plan", "--detail"], ["status", "--detail"], ["history", "--detail"], ["replaced"])


@pytest.fixture
def lab():
    with Lab(2) as lab:
        yield lab
        assert lab.machine.run(["test", "-e", MARK], check=False).returncode == 1


def said(lab, *arguments, **options):
    done = lab.provision(*arguments, text=False, **{"expect": None, **options})
    text = (done.stdout + done.stderr).decode()
    assert text.replace("\n", "").isprintable(), text
    assert "Traceback" not in text
    if "--json" in arguments:
        json.loads(done.stdout)
    return text


def all_reports(lab):
    return "".join(said(lab, *report, *form) for report in REPORTS for form in ([], ["--json"]))


def put(host, name, content):
    host.path(CONF).mkdir(parents=True, exist_ok=True)
    host.path(f"{CONF}/{name}").write_bytes(content)


def test_what_a_host_holds_is_taken_over_as_text_and_earns_it_nothing(lab):
    odd, other = lab.hosts
    lab.provision("apply", "--limit", other, inventory=inventory(lab.names))
    (theirs,) = self_signed(new_key("ec-p256"), ["a"], [], time.time(), 1).chain
    theirs = theirs.replace(b"Managed by provision", ESCAPES.encode().ljust(20))
    claims = [f"hdfs/{other}@{REALM}", f"krbtgt/{REALM}@{REALM}", f"{ESCAPES}\udcff@X"]
    put(odd, "hdfs.keytab", keytab.encode(keytab.Entry(name, 1, 18, bytes(32)) for name in claims))
    put(odd, "truststore.jks", stores.encode_truststore("jks", {ESCAPES: theirs}, "secret"))
    values = {
        "ssl.server.keystore.location": f"/{IN_XML}{SHELL}",
        "ssl.server.keystore.type": f"{IN_XML}\nforged",
        "ssl.server.keystore.password": SHELL,
    }
    put(odd, "ssl-server.xml", settings.edit("xml", None, values))
    with odd.path("/etc/passwd").open("a") as passwd:
        passwd.write(f"{ESCAPES}:x:4242:4242::/:/bin/sh\n")
    odd.run(f"chown 4242 {CONF}/*")

    assert "forged" in all_reports(lab)
    said(lab, "apply", "--yes", "--detail", expect=0)
    copy = json.loads(said(lab, "replaced", "--json"))[0]["id"]
    assert "it was /etc/hadoop/conf/" in said(lab, "replaced", copy, "--out", "copy", expect=0)

    assert keytabs_work(lab, other)
    assert store(odd, "keystore").password == SHELL
    held = b"".join(content for _, _, content in snapshot(odd).values())
    secrets = [bytes.fromhex(key) for *_, key in listed(other.path(f"{CONF}/hdfs.keytab"))]
    secrets += [store(other, kind).password.encode() for kind in ("keystore", "truststore")]
    assert not [secret for secret in secrets if secret in held]
    assert theirs in held
    assert theirs not in other.path(f"{CONF}/truststore.jks").read_bytes()


def test_what_a_host_prints_and_where_its_links_lead_stay_on_that_host(lab):
    odd, other = lab.hosts
    hook = "roles: {hdfs: {on_change: sh /opt/hook}}\n"
    other.write("/opt/hook", "true")
    odd.write("/opt/words", f"{ESCAPES}{SHELL} last words")
    odd.write("/opt/hook", "cat /opt/words; false")
    odd.start("Banner=/opt/words")
    target = "/opt/$(touch ran);'`touch ran`" + IN_XML
    odd.run(["mkdir", "-p", CONF])
    odd.run(["ln", "-s", target, f"{CONF}/mapred.keytab"])

    assert "last words" in said(lab, "apply", inventory=inventory(lab.names, extra=hook), expect=1)
    assert listed(odd.path(target))
    assert lab.machine.run(["test", "-e", target], check=False).returncode == 1
    assert {path.name for path in lab.work.iterdir()} == {"inventory.yaml", ".provision"}
    assert odd.run("find /etc /opt /run/home -name ran").stdout == ""
    assert "last words" in all_reports(lab)

    for flood, limit in (("cat /dev/zero", "64 MiB"), ("yes | head -n 9000000", "1,000,000 lines")):
        odd.write("/opt/flood", f"#!/bin/sh\n{flood}\n", mode=0o755)
        odd.run('mount --bind /opt/flood "$(command -v base64)"')
        put(odd, "hdfs.keytab", b"changed")
        text = said(lab, "plan", expect=1)
        assert f"{odd}: it printed more than the limit of {limit}" in text
        assert "1 host already up to date" in text
        odd.run('umount -l "$(command -v base64)"')
