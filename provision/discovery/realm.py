"""The realm, and how to administer it."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from keystore import enctypes
from provision.discovery.visiting import IPA_PROFILE, KDC_PROFILES, SSSD_PROFILE, Visit
from provision.inventory import fields
from provision.inventory.importing.draft import Draft, Fields, fits
from provision.model.errors import UsageError

DIRECTORIES = ("freeipa", "active-directory")


def realm_of(visits: Sequence[Visit]) -> str:
    """That of most keys in use; with none, the hosts' default."""
    named = [(visit, each) for visit in visits for each in visit.view.keytabs if each.named_by]
    realms = [e.principal.rpartition("@")[2] for visit, each in named for e in visit.entries[each.file.real]]
    realms = realms or _relations(visits, "libdefaults", "default_realm")
    for realm, _ in Counter(realms).most_common():
        if fits(realm, fields.Realm):
            return realm
    raise UsageError("No keytab or krb5.conf on these hosts names a realm. Name it with --realm.")


def kdc_section(visits: Sequence[Visit], realm: str, draft: Draft) -> Fields:
    def servers(name: str) -> list[str]:
        found = dict.fromkeys(_relations(visits, "realms", realm, name))
        return [each for each in found if fits(each, fields.Server)]

    kdcs = servers("kdc")
    has_keys = any(each.named_by for visit in visits for each in visit.view.keytabs)
    section = _backend(visits, realm, [*servers("admin_server"), *kdcs], draft, has_keys)
    held = {e.enctype for v in visits for each in v.view.keytabs for e in v.entries[each.file.real]}
    if (usable := sorted(held & enctypes.AES)) and enctypes.AES256_SHA1 not in usable:
        section["enctypes"] = [enctypes.name_of(usable[-1])]
    return section | ({"servers": kdcs} if len(kdcs) > 1 else {})


def _backend(visits: Sequence[Visit], realm: str, servers: list[str], draft: Draft, has_keys: bool) -> Fields:
    if _is_served_here(realm):
        return {"backend": "kadmin.local"}
    server = servers[0].partition(":")[0] if servers and fits(servers[0][0], fields.Address) else ""
    for visit in visits:
        if any(_names_realm(visit.content(path), realm) for path in KDC_PROFILES) and server in visit.names:
            return {"backend": "kadmin.local", "host": visit.name}
        if _names_realm(ipa := visit.content(IPA_PROFILE), realm):
            draft.notes.append(
                "Put FreeIPA's administrator under `kdc.user`, and its CA under `kdc.ca_file`."
            )
            found = re.search(rb"^server *= *([a-z0-9][\w.-]*)", ipa, re.MULTILINE)
            name = found[1].decode() if found else server or realm.lower()
            return {"backend": "freeipa", "server": name, "user": "admin"}
        sssd = visit.content(SSSD_PROFILE)
        if re.search(rb"^id_provider *= *ad\b", sssd, re.MULTILINE) and _names_realm(sssd, realm):
            draft.notes.append(
                "`kdc.ou` and `kdc.user` are guesses: name the services' OU, and who manages it."
            )
            unit = ",".join(["OU=Hadoop", *(f"DC={part}" for part in realm.lower().split("."))])
            url = f"ldaps://{server or realm.lower()}"
            return {"backend": "active-directory", "url": url, "ou": unit, "user": f"provision@{realm}"}
    if not (server or has_keys):
        draft.notes.append(f"No host knows a KDC of {realm}, so `backend: file` makes a new realm.")
        return {"backend": "file"}
    draft.notes.append(
        "The back end is a guess. `kadmin` uses your own ticket, which needs the right to extract keys; "
        f"with SSH to the KDC, write `backend: kadmin.local` and `host: {server or 'KDC'}`."
    )
    return {"backend": "kadmin"} | ({"admin_server": server} if server else {})


def _relations(visits: Sequence[Visit], *place: str) -> list[str]:
    return [value for visit in visits for value in visit.krb5_conf.get("/".join(place), ())]


def _names_realm(profile: bytes, realm: str) -> bool:
    return (
        re.search(rb"^[^#;\n]*?(?<![\w.])%b(?![\w.])" % re.escape(realm.encode()), profile, re.M) is not None
    )


def _is_served_here(realm: str) -> bool:
    paths = filter(None, (os.environ.get("KRB5_KDC_PROFILE"), *KDC_PROFILES))
    profiles = (Path(path).read_bytes() for path in paths if os.access(path, os.R_OK))
    program = shutil.which("kadmin.local") or shutil.which("kadmin.local", path="/usr/sbin")
    return program is not None and any(_names_realm(each, realm) for each in profiles)
