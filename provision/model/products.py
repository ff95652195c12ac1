"""How to recognise a product on a host: the `products` section of a playbook."""

from typing import Annotated, Literal

from msgspec import Meta

from provision.model.daemons import Version
from provision.model.value import Value

HADOOP = "hadoop"
# Globs reach a host's shell unquoted.
_GLOB = r"[A-Za-z0-9_.+@*\[\]-][A-Za-z0-9_.+@*\[\]/-]*"
Glob = Annotated[str, Meta(pattern=f"^/{_GLOB}$", description="an absolute path, which may hold `*`")]
RelativeGlob = Annotated[str, Meta(pattern=f"^{_GLOB}$", description="a relative path, which may hold `*`")]
Word = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_.=-]+$", description="a name with no spaces")]


class DaemonSpec(Value, frozen=True):
    main: tuple[Word, ...]  # A process with one of these arguments is this daemon.
    reads: tuple[Word, ...] = ()  # Its settings files, in the order in which it loads them.
    principal: str = ""  # Globs of the keys that name its login; or else
    keytab: str = ""
    jaas: str = ""  # the JAAS section that does.
    hosts: tuple[str, ...] = ()  # Globs of the keys whose values name the hosts that run it.
    only_if: str = ""  # A glob of keys, of which one must be `true` for those hosts to count.
    host_files: tuple[Word, ...] = ()  # Files that list such hosts one a line, or keys that name such files.


class TooNew(Value, frozen=True):
    version: Version  # The first that we cannot secure,
    because: str  # and why, as a clause.


class Product(Value, frozen=True):
    """It is listed under the name of its entry in `directories`."""

    reads: tuple[Word, ...]  # What its clients load. The first file marks a folder as its configuration.
    syntax: Literal["xml", "properties", "ini", "json"] = "xml"
    folders: tuple[Glob, ...] = ()  # The usual places of its configuration.
    homes: tuple[Glob, ...] = ()  # The usual places of its software,
    in_home: tuple[RelativeGlob, ...] = ("conf",)  # of the configuration in those,
    jar_folders: tuple[RelativeGlob, ...] = (".", "lib")  # and of the jars
    jars: tuple[Word, ...] = ()  # whose names end in its version.
    folder_variables: tuple[Word, ...] = ()  # Environment variables and Java properties.
    home_variables: tuple[Word, ...] = ()
    generated: tuple[
        Glob, ...
    ] = ()  # Folders that a manager fills at each start, with keys from its own store.
    accounts: tuple[Word, ...] = ()  # Whom its daemons usually run as, besides a user of its own name.
    programs: tuple[Word, ...] = ("java",)
    defaults: dict[str, str] = {}  # Built-in values that other settings commonly refer to.
    too_new: TooNew | None = None
    daemons: dict[str, DaemonSpec] = {}  # By role.


class Catalogue(Value, frozen=True):
    """All that the playbooks say of how to read a host."""

    products: dict[str, Product] = {}
    deprecated: dict[str, tuple[str, ...]] = {}  # A key, and the older names that set it too.
    tls_port_keys: tuple[str, ...] = ()  # Globs of the keys that move a port which may serve TLS.

    @property
    def roles(self) -> dict[str, tuple[str, DaemonSpec]]:
        """Each daemon's role, with its product's name."""
        return {role: (name, d) for name, each in self.products.items() for role, d in each.daemons.items()}

    @property
    def accounts(self) -> frozenset[str]:
        return frozenset(user for name, each in self.products.items() for user in (name, *each.accounts))

    @property
    def programs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for each in self.products.values() for name in each.programs))

    @property
    def variables(self) -> list[str]:
        return [
            name for each in self.products.values() for name in each.folder_variables + each.home_variables
        ]

    @property
    def mains(self) -> tuple[str, ...]:
        daemons = (daemon for each in self.products.values() for daemon in each.daemons.values())
        return tuple(main for daemon in daemons for main in daemon.main)
