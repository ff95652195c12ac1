"""Wrote the folders beside it. It runs only in a checkout of release 0.2.0, as root:

    PYTHONPATH=.:THIS_CHECKOUT/tests/state python -P THIS_CHECKOUT/tests/state/format-1/write.py

`simulated/` holds moments of that release's crash simulation: the state as `kill -9` would have left it, and
the hosts and KDC at that moment. `commands/` holds what its real command left behind in a lab.
"""

import json
import os
import shutil
import zlib
from pathlib import Path

import msgspec
import stored_schema
from provision.reconcile import goals
from tests.reconcile.simulation import CONF, DAY, ETL, H1, H2, H3, SSL_CLIENT, Cluster, random_keys
from tests.reconcile.test_takeover import LDAP_CA, OLD_CA, PASSWORD, secure_by_hand

from provision.formats import settings
from provision.model.kerberos import Attributes
from provision.state.database import new_image, rows_of
from provision.state.folder import Folder
from tests.kdc import rigs
from tests.lab import REALM, Lab
from tests.lab.machine import run

HERE = Path(__file__).parent
PASSPHRASE = os.environ["PROVISION_PASSPHRASE"] = "format-1"
SCHEMA = {field.path: field for field in stored_schema.fields()}
moments = {}


def recorded(name, cluster):
    """From here on, each step of the simulation is a candidate."""

    def step():
        world = {key: getattr(cluster, key) for key in ("hosts", "offline", "sections", "files")}
        world |= {"time": cluster.clock.time, "kdc": dict(cluster.kdc._entries)}
        moments[f"{name}-{len(moments)}"] = rows_of(cluster.state), msgspec.msgpack.encode(world)

    cluster.step = step


def rotate_keys():
    cluster = Cluster(2, roles={"hdfs": {"on_change": {"command": "restart"}}})
    cluster.apply()
    cluster.kdc.set_attributes({ETL: Attributes(2_000_000_000, "aes256-cts")})
    cluster.rotate_keys("etl")
    recorded("rotate-keys", cluster)
    cluster.rotate_keys()


def rotate_keys_with_a_gap():
    cluster = Cluster(2)
    cluster.apply()
    cluster.site.forbidden = {H1: dict.fromkeys((17, 19, 20), "forbidden")}
    recorded("rotate-keys-with-a-gap", cluster)
    cluster.rotate_keys("etl", allow_gap=True)


def rotate_ca():
    cluster = Cluster(2)
    cluster.apply()
    cluster.rotate_ca()
    recorded("rotate-ca", cluster)
    cluster.rotate_ca()


def rotate_certificates():
    cluster = Cluster(2, trust="pinned")
    cluster.apply()
    recorded("rotate-certs", cluster)
    cluster.rotate_certs()


def hadoop_by_hand(**options):
    groups = {"all3": {"hosts": [H1, H2, H3], "roles": ["datanode"]}}
    groups["masters"] = {"hosts": [H1], "roles": ["namenode"]}
    ssh = {"user": "deploy", "port": 2222, "sudo": True, "identity_file": "/keys/id", "jump": "gate.sim.test"}
    ssh |= {"config_file": "/keys/config", "timeout": 5}
    cluster = secure_by_hand(Cluster(groups=groups, hadoop={}, ssh=ssh), **options)
    cluster.watching = False
    cluster.kdc.restore({ETL: random_keys(3, [18])})
    theirs = {"hadoop.security.authentication": "simple", "hadoop.http.filter.initializers": "their.Filter"}
    for host in cluster.hosts:
        cluster.put(host, f"{CONF}/core-site.xml", settings.edit("xml", None, theirs))
    cluster.put(H1, SSL_CLIENT, settings.edit("xml", None, {"ssl.client.truststore.password": PASSWORD}))
    return cluster


def take_over():
    cluster = hadoop_by_hand(ca=OLD_CA)
    recorded("take-over", cluster)
    cluster.apply()
    cluster.apply(lambda session: goals.drop_inherited_trust(session.records))
    core = settings.edit("xml", cluster.read(H1, f"{CONF}/core-site.xml"), {"io.file.buffer.size": "1"})
    cluster.put(H1, f"{CONF}/core-site.xml", core)
    cluster.apply()
    recorded("roll-back", cluster)
    parts = frozenset(["settings"])
    cluster.apply(lambda session: goals.set_rolled_back(session, True), parts=parts)
    cluster.apply(lambda session: goals.set_rolled_back(session, False), parts=parts, limit=frozenset([H1]))


def remove(name, *, stolen, reached=True, **options):
    cluster = hadoop_by_hand(also_trusted=[LDAP_CA], **options)
    cluster.offline |= set() if reached else {H3}
    cluster.apply()
    cluster.clock.sleep(DAY)
    before = cluster.desired
    cluster.sections["groups"]["all3"]["hosts"].remove(H3)
    cluster.hosts.remove(H3)
    cluster.offline.clear()
    recorded(name, cluster)
    cluster.apply(
        lambda session: goals.remove_hosts(
            session, goals.to_remove(session, [H3], before, compromised=stolen), compromised=stolen
        )
    )


def remove_with_a_shared_key():
    cluster = Cluster()
    cluster.apply()
    recorded("remove-stolen-with-shared-key", cluster)
    cluster.remove(H3, compromised=True)


def remove_before_the_takeover():
    cluster = secure_by_hand(Cluster())
    cluster.down.add(H2)
    cluster.apply()
    cluster.down.clear()
    recorded("remove-in-a-takeover", cluster)
    cluster.remove(H3)


def keep(name, work, state=None):
    folder = HERE / "commands" / name
    folder.mkdir(parents=True)
    shutil.copy(work / "inventory.yaml", folder)
    shutil.copy(state or work / ".provision/state.db", folder)
    return folder


def file_realm_and_company_ca(lab):
    host = "{name: one.old.test, address: 192.0.2.1}"
    text = f"realm: {REALM}\nhosts: [{host}]\ntls: {{signed_by: company-issuer, requests: requests}}\n"
    lab.provision("build", "--out", "out", inventory=text, expect=1)
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=Company -days 30000"
    run(["openssl", *make.split(), "-keyout", "company.key", "-out", "company.pem"], cwd=lab.work)
    sign = "x509 -req -in requests/issuer.csr -CA company.pem -CAkey company.key -days 20000"
    sign += " -copy_extensions copy"

    def answer():
        return run(["openssl", *sign.split()], cwd=lab.work).stdout + (lab.work / "company.pem").read_text()

    (lab.work / "requests/issuer.pem").write_text(answer())
    lab.provision("build", "--out", "out")
    lab.provision("passwd", "alice", input="format-1\n")
    lab.provision("kdc", "rotate-krbtgt", "--yes")
    lab.provision("backup", "first")
    lab.provision("restore", "first", "--yes")
    keep("restored", lab.work)
    lab.provision("rotate", "keys", "--later", "--yes")
    lab.provision("build", "--out", "out", expect=1)
    lab.provision("build", "--out", "out", "--delivered", expect=1)
    lab.provision("rotate", "ca", "--later", "--yes")
    lab.provision("build", "--out", "out", expect=1)
    lab.provision("backup", "backup")
    folder = keep("company-ca", lab.work)
    shutil.copy(lab.work / "backup", folder)
    (folder / "issuer.pem").write_text(answer())  # To the request that is still open.


def freeipa():
    with rigs.freeipa(1) as rig:
        kdc = json.dumps({"backend": "freeipa", **rig.settings.options})
        keytabs = "[{path: /etc/etl.keytab, principals: [etl], hosts: [all]}]"
        text = f"realm: {REALM}\ntls: false\nhost_principal: false\nkdc: {kdc}\nhosts: {rig.lab.names}\n"
        rig.lab.provision("apply", inventory=f"{text}keytabs: {keytabs}\n")
        keep("freeipa", rig.lab.work)


def team_with_a_rejected_keytab():
    with Lab(1, preauth=True) as lab:
        (host,), git = lab.hosts, "git -c user.name=t -c user.email=t@lab.test commit -q"
        (lab.work / "keytabs").mkdir()
        shutil.copy(lab.keytab(f"hdfs/{host}"), lab.work / "keytabs/hdfs.keytab")
        lab.kadmin(f"cpw -randkey hdfs/{host}")
        text = f"realm: {REALM}\ntls: false\nhosts: [{host}]\nstate: ssh://{host}/var/state\n"
        text += "kdc: {backend: keytabs, folder: keytabs, servers: [kdc.lab.test]}\n"
        (lab.work / "inventory.yaml").write_text(text)
        script = f"git init -q; git add inventory.yaml; {git} -m 1; echo >>inventory.yaml; {git} -am 2"
        run(["sh", "-ec", f"{script}; echo >>inventory.yaml"], cwd=lab.work)
        lab.provision("apply", expect=1)
        keep("team", lab.work, host.path("/var/state/state.db"))


for old in "simulated", "commands":
    shutil.rmtree(HERE / old, ignore_errors=True)
(HERE / "schema.txt").write_text(stored_schema.as_text(SCHEMA.values()))
for scenario in rotate_keys, rotate_keys_with_a_gap, rotate_ca, rotate_certificates, take_over:
    scenario()
remove("remove", stolen=False)
remove("remove-stolen", stolen=True, ca=OLD_CA)
remove("remove-unseen", stolen=False, reached=False, ca=OLD_CA)
remove_with_a_shared_key()
remove_before_the_takeover()
uses = {name: stored_schema.used_by(rows, SCHEMA) for name, (rows, _) in moments.items()}
missing = {stored_schema.name_of(field) for field in SCHEMA.values()}
while uses[best := max(uses, key=lambda name: len(uses[name] & missing))] & missing:
    missing -= uses[best]
    (folder := HERE / "simulated" / best).mkdir(parents=True)
    (folder / "state.db").write_bytes(new_image("sim", moments[best][0]))
    (folder / "cluster.msgpack.z").write_bytes(zlib.compress(moments[best][1], 9))
with Lab(realm=False) as lab:
    file_realm_and_company_ca(lab)
freeipa()
team_with_a_rejected_keytab()
for folder in (HERE / "commands").iterdir():
    with Folder(folder).read() as state:
        missing -= stored_schema.used_by(rows_of(state), SCHEMA)
print("In none of them:", sorted(missing))
