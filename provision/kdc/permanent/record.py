"""What the state knows of the KDCs that we set up."""

from provision.model.desired import KdcSettings
from provision.model.errors import KdcError
from provision.state.schema import KdcInstallation
from provision.state.store import State, Table

TABLE = "kdc-installation"


def installation_in(state: State) -> KdcInstallation | None:
    return _table(state).get("")


def save_installation(state: State, installation: KdcInstallation) -> None:
    _table(state)[""] = installation


def check_names_primary(settings: KdcSettings, state: State) -> None:
    """Changes made anywhere else would start a second realm."""
    if not (settings.backend == "file" or settings.machines):
        return
    known = installation_in(state)
    if known and known.primary and [known.primary] != [each.name for each in settings.machines[:1]]:
        raise KdcError(
            f"By the state, the realm's primary KDC is {known.primary}, and the inventory says otherwise. "
            "Nothing was changed. If this inventory is out of date, fetch the newest. Otherwise, repeat the "
            "last `provision kdc install` to finish it."
        )


def _table(state: State) -> Table[KdcInstallation]:
    return state.table(TABLE, KdcInstallation)
