"""Each parser of ours, as a function of any bytes. It may return or raise one of `REFUSALS`, and no other.

What a parser accepts is also taken a step further, since it has to survive being stored or written back.
"""

import tempfile
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec

from keystore import jks, keytab, pem, stores
from keystore.errors import KeystoreError
from provision.desired.cluster import desire
from provision.formats import settings
from provision.hosts import kerberos_setup, observing
from provision.hosts.script import Redirected
from provision.inventory import editing, names, ranges
from provision.inventory.importing.starting import start
from provision.inventory.loading import load
from provision.kdc import messages
from provision.kdc.kadmin import replies
from provision.model.errors import ProvisionError
from provision.model.observed import Query
from provision.model.ssh_target import SshTarget
from provision.state import backups
from provision.transport.config_files import HostPatterns
from provision.transport.known_hosts import KnownHosts, replace_entries
from provision.transport.session import Result
from provision.verify import ccache
from tests.formats.samples import BY_SYNTAX, NEW_KEYS
from tests.fuzz import seeds
from tests.fuzz.seeds import FILE, PASSWORD, PRINCIPAL

REFUSALS = (ProvisionError, KeystoreError, settings.FormatError, ccache.BadCache, Redirected)

storable = msgspec.msgpack.encode


@contextmanager
def saved(name, data):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(data)
        yield path


@contextmanager
def never_refused():
    try:
        yield
    except REFUSALS as error:
        raise AssertionError("we refuse what we wrote ourselves") from error


def a_keytab(data):
    entries = keytab.decode(data)
    with never_refused():
        assert keytab.decode(keytab.encode(entries)) == entries


def a_store(data):
    with suppress(KeystoreError):
        stores.decode(data, None)
    store = stores.decode(data, PASSWORD)
    storable(store)
    inherited = {str(number): each for number, each in enumerate(store.trusted.values())}
    with never_refused():
        for format in ("jks", "pkcs12"):
            stores.encode_truststore(format, inherited, PASSWORD)


def a_jks_body(data):
    a_store(jks._seal(data, PASSWORD))


def a_pem_file(data):
    with suppress(KeystoreError):
        pem.read_key(data)
    pem.read_certificates(data)


def a_settings_file(syntax, data):
    before = settings.read(syntax, data)
    storable(list(before.values()))
    ours = [*NEW_KEYS[syntax], *settings.read(syntax, BY_SYNTAX[syntax])]
    value = '"text"' if syntax == "json" else "Module required;"
    changes = dict.fromkeys(ours[::2], value) | dict.fromkeys(ours[1::4])
    edited = settings.edit(syntax, data, changes)
    with never_refused():
        after = settings.read(syntax, edited)
        assert {key: after.get(key) for key in changes} == changes
        assert settings.edit(syntax, edited, changes) == edited
    others = (before.keys() | after.keys()) - changes.keys()
    assert {key: after.get(key) for key in others} == {key: before.get(key) for key in others}
    with suppress(settings.FormatError):
        settings.edit(syntax, edited, {key: before.get(key) for key in changes})


def an_inventory(data):
    inventory = load(Path("/nowhere/inventory.yaml"), data.decode(errors="replace"))
    if not (inventory.document.playbooks or getattr(inventory.document.tls, "roots", ())):  # They name files.
        first_hosts(inventory)


def first_hosts(inventory):
    hosts = desire(inventory).hosts
    storable([hosts[name].files for name in list(hosts)[:3]])


def an_edit(data):
    text = data.decode(errors="replace")
    inventory = load(Path("inventory.yaml"), text)
    first, group = list(inventory.members)[:1], next(iter(inventory.groups))
    with suppress(ProvisionError):
        editing.add_hosts(text, ["new[1:3].x"], group=group)
    with suppress(ProvisionError):
        editing.add_hosts(text, ["new.x"], ["datanode"])
    for name in first:
        with suppress(ProvisionError):
            editing.set_address(text, name, "192.0.2.1")
    editing.remove_hosts(text, first)


def a_range(data):
    pattern = data.decode(errors="replace")
    hosts = names.expand(pattern)
    gone = set(hosts[1:4:2])
    with never_refused():
        assert [name for each in ranges.compact(hosts) for name in names.expand(each)] == hosts
        rest = [name for each in ranges.without(pattern, gone) for name in names.expand(each)]
    assert rest == [name for name in hosts if name not in gone]


def a_playbook(data):
    with saved("own.yaml", data) as path:
        text = "{realm: R, playbooks: ., hadoop: {}, hosts: [{name: a.x, roles: [namenode, flume, kafka]}]}"
        first_hosts(load(path.with_name("inventory"), text))


def an_import(data):
    with saved("hosts", data) as path:
        text = start("HADOOP.EXAMPLE.COM", path).text
    text.encode()
    load(Path("inventory.yaml"), text)


def a_kdc_reply(data):
    try:
        reply = messages.decode_reply(data)
    except ValueError:  # Its stated refusal.
        return
    storable(reply)


def a_kadmin_reply(data):
    reply = data.decode(errors="replace")
    for read in (replies.refusal, replies.listing, replies.session_enctypes, replies.lockout):
        with suppress(ProvisionError):
            storable(read("delprinc", reply))


def an_observation(data):
    query = Query(SshTarget("a.test"), {FILE: None}, frozenset(["hdfs"]))
    facts = observing.facts_from(query, Result(0, data, b""))
    storable(facts)
    assert facts.files.keys() <= {FILE}
    assert all((each.owner + each.group).isprintable() for each in facts.files.values())


def a_kerberos_setup(data):
    setup = kerberos_setup.setup_from("R.TEST", Result(0, data, b""))
    assert "".join([*setup.kdcs, *setup.forbidden.values()]).isprintable()


def a_ticket_cache(data):
    if ticket := ccache.tickets(data).get(PRINCIPAL):
        assert ticket in data


def a_known_hosts_file(data):
    with saved("known_hosts", data) as path:
        KnownHosts([path]).mentions("a.test")
        replace_entries([path], {"a.test"}, "a.test ssh-ed25519 NEW")
        assert KnownHosts([path]).trusts("a.test", "ssh-ed25519", "NEW")


def an_ssh_config(data):
    if b"include" not in data.lower():  # It would read any file on this machine.
        with saved("config", data) as path:
            HostPatterns(str(path)).likeness("a.test")


def a_backups_content(data):
    backups.decode_backup(data, "a.backup")


# Each with a function that gives its seeds.
TARGETS = {
    "keytab": (a_keytab, seeds.keytabs),
    "jks": (a_jks_body, seeds.jks_bodies),
    "pkcs12": (a_store, seeds.pkcs12_stores),
    "pem": (a_pem_file, seeds.pem_files),
    **{name: (partial(a_settings_file, name), partial(list, [each])) for name, each in BY_SYNTAX.items()},
    "inventory": (an_inventory, seeds.inventories),
    "editor": (an_edit, seeds.inventories),
    "ranges": (a_range, lambda: [b"dn[08:12].x", b"r[a:c]-n[0:10:2].x"]),
    "playbook": (a_playbook, partial(seeds.files, "playbooks/flume.yaml", "playbooks/kafka.yaml")),
    "importers": (an_import, partial(seeds.files, "tests/importing/samples/*")),
    "kdc-reply": (a_kdc_reply, seeds.kdc_replies),
    "kadmin-reply": (a_kadmin_reply, seeds.kadmin_replies),
    "observation": (an_observation, seeds.observations),
    "kerberos-setup": (a_kerberos_setup, seeds.kerberos_setups),
    "ticket-cache": (a_ticket_cache, seeds.ticket_caches),
    "known-hosts": (a_known_hosts_file, seeds.known_hosts),
    "ssh-config": (an_ssh_config, seeds.ssh_configs),
    "backup": (a_backups_content, lambda: [storable(backups.Backup(1, 0, "id", [("t", "n", b"b")], {}))]),
}
FINDINGS = Path(__file__).with_name("findings")


def attempt(name, data):
    with suppress(*REFUSALS):
        TARGETS[name][0](data)
