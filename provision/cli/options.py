"""Options that many commands share."""

from pathlib import Path
from typing import Annotated

import typer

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
