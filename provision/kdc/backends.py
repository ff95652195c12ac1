"""Choosing a back end. Only the chosen one is imported."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from provision.kdc.contract import Kdc
from provision.kdc.permanent.record import check_names_primary
from provision.model.desired import KdcSettings
from provision.model.errors import KdcError, UsageError
from provision.state.store import State

if TYPE_CHECKING:
    from provision.transport.pool import Pool


def open_kdc(settings: KdcSettings, state: State, pool: "Pool") -> Kdc:
    """Contacts nothing yet."""
    check_names_primary(settings, state)
    match settings.backend:
        case "file":
            from provision.kdc.embedded.backend import FileKdc

            return FileKdc(settings, state)
        case "kadmin.local" if settings.machines:
            from provision.kdc.permanent.backend import InstalledKdc

            return InstalledKdc(settings, state, pool)
        case "kadmin.local" | "kadmin":
            from provision.kdc.kadmin.backend import KadminKdc

            return KadminKdc(settings, pool)
        case "keytabs":
            from provision.kdc.keytabs import KeytabsKdc

            return KeytabsKdc(settings, state)
        case "active-directory":
            _require_ldap(settings)
            from provision.kdc.directory.active_directory import ActiveDirectoryKdc

            return ActiveDirectoryKdc(settings)
        case "freeipa":
            _require_ldap(settings)
            from provision.kdc.directory.freeipa import FreeIpaKdc

            return FreeIpaKdc(settings, state)
    raise UsageError(f"kdc.backend: there is no back end called {settings.backend!r}.")


def _require_ldap(settings: KdcSettings) -> None:
    if not find_spec("ldap3"):
        raise KdcError(
            f"The {settings.backend} back end needs an LDAP library. Install provision again with its "
            "`directory` extra, or run `pip install ldap3` in its environment."
        )
