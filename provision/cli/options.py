"""Options that many commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from provision.model.errors import UsageError

DEFAULT_INVENTORY = Path("inventory.yaml")

InventoryPath = Annotated[Path, typer.Option("--inventory", "-i", metavar="FILE", help="The inventory.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done, and change nothing.")]
Detail = Annotated[
    bool, typer.Option("--detail", "-v", help="List every host and principal, not only the first few.")
]
Limit = Annotated[
    list[str] | None,
    typer.Option("--limit", "-l", metavar="HOSTS", help="Only these hosts: names, ranges, globs or groups."),
]
SaveAs = Annotated[
    Path | None,
    typer.Option("--out", metavar="FILE", help="Change nothing, and save the plan for `apply --plan`."),
]


def agree(to: str) -> Any:
    return typer.Option("--yes", "-y", help=f"Agree, without being asked, to {to}.")


def seconds(option: str, text: str) -> int:
    import msgspec

    from provision.inventory.fields import Duration, seconds_of

    try:
        return seconds_of(msgspec.convert(text.lower(), Duration))
    except msgspec.ValidationError:
        raise UsageError(f"{option}: expected a time such as 90d or 12h, not {text!r}.") from None
