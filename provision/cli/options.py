"""Options that many commands share."""

from pathlib import Path
from typing import Annotated

import typer

from provision.model.errors import UsageError

DEFAULT_INVENTORY = Path("inventory.yaml")

InventoryPath = Annotated[Path, typer.Option("--inventory", "-i", metavar="FILE", help="The inventory.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done, and change nothing.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Agree to deleting, rekeying and replacing.")]
Detail = Annotated[bool, typer.Option("--detail", "-v", help="Name every host and principal.")]
Limit = Annotated[
    list[str] | None,
    typer.Option("--limit", "-l", metavar="HOSTS", help="Only these hosts: names, ranges, globs or groups."),
]
SaveAs = Annotated[
    Path | None,
    typer.Option("--out", metavar="FILE", help="Change nothing, and save the plan for `apply --plan`."),
]


def seconds(option: str, text: str) -> int:
    import msgspec

    from provision.inventory.fields import Duration, seconds_of

    try:
        return seconds_of(msgspec.convert(text.lower(), Duration))
    except msgspec.ValidationError:
        raise UsageError(f"{option}: expected a time such as 90d or 12h, not {text!r}.") from None
