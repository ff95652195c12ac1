"""The inventory's `external_keytabs`, each as a holder like any host."""

from provision.desired.facts import TemplateError
from provision.desired.principals import for_keytab
from provision.inventory.loading import Inventory
from provision.model.desired import Host
from provision.model.external import PATH, PREFIX, ExternalKeytab
from provision.model.files import KeytabFile
from provision.model.ssh_target import SshTarget


def external_holders(inventory: Inventory) -> dict[str, Host]:
    holders = {}
    for key, entry in inventory.document.external_keytabs.items():
        try:
            principals = tuple(dict.fromkeys(for_keytab(p, inventory.document) for p in entry.principals))
            if any("/_HOST@" in each for each in principals):
                raise TemplateError("this keytab is on no host, so write a name in place of `_HOST`")
        except TemplateError as error:
            inventory.source.complain(("external_keytabs", key, "principals"), str(error))
            continue
        name = PREFIX + key.lower()
        if name in holders:
            inventory.source.complain(("external_keytabs", key), "two entries have this name")
        file = KeytabFile(
            path=PATH, owner="root", group="root", mode=0o400, part="keytabs", principals=principals
        )
        commands = ExternalKeytab(entry.write, entry.read, entry.timeout)
        holders[name] = Host(name, SshTarget(name), (), (file,), (), offline=entry.offline, external=commands)
    return holders
