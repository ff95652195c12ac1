"""The files of a machine outside the cluster, such as a laptop, that only runs clients."""

from provision.desired.context import Context
from provision.desired.hadoop import section_of
from provision.desired.layers import Overrides
from provision.desired.role_renderer import RoleRenderer
from provision.inventory.loading import Inventory
from provision.inventory.playbooks import Library
from provision.model.conventions import Conventions
from provision.model.files import File, SettingsFile, TruststoreFile
from provision.model.risks import Risks
from provision.model.value import replace


def client_files(inventory: Inventory, conventions: Conventions, folder: str) -> list[File]:
    """For the clients of every product in the cluster, with krb5.conf, all in that one folder."""
    document, library = inventory.document, Library(inventory)
    with_krb5_conf = replace(document, hadoop=replace(section_of(document), krb5_conf=True))
    context = Context(replace(inventory, document=with_krb5_conf), library, conventions)
    in_use = {each for role in context.roles_in_use for each in library.with_included(role)}
    roles = tuple(
        name
        for name, role in library.roles.items()
        if name in in_use and not (role.keystore or role.identities)
    )
    layout: Overrides = {("directories", name): (folder, ()) for name in library.directories}
    return [
        file
        for _, file in RoleRenderer(context, Risks(), roles, layout, ()).files
        if isinstance(file, SettingsFile | TruststoreFile)
        if document.hadoop is not False or file.part == "tls" or getattr(file, "syntax", "") == "krb5"
    ]
