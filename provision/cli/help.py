"""Lists of commands in `--help`: by task, and with no summary cut short."""

from typing import Any

import typer
from typer.core import TyperGroup

TASKS = {
    "Write and check an inventory": ("init", "discover", "validate", "diff", "roles"),
    "Make the cluster match it": ("plan", "apply", "build", "restart", "verify", "rollback"),
    "Change hosts and keys": ("node", "rotate", "adopt"),
    "Manage the realm and its people": ("kdc", "passwd", "user", "trust"),
    "Give keys and settings to others": ("export", "keytab"),
    "See what is there": ("status", "principals", "history", "report", "audit"),
    "Back up and recover": ("backup", "restore", "replaced"),
}


class Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections = {"Commands": tuple(self.commands)} if ctx.parent else TASKS
        width = max(map(len, self.commands))
        for title, names in sections.items():
            with formatter.section(title):
                summaries = ((name, (self.commands[name].help or "").partition("\n\n")[0]) for name in names)
                formatter.write_dl([(name.ljust(width), summary) for name, summary in summaries])


def group(summary: str) -> typer.Typer:
    return typer.Typer(cls=Commands, help=summary, no_args_is_help=True)
