"""What every command that runs the loop has in common. A command is a value, so a saved plan can hold it."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from provision.engine.snapshot import Scope
from provision.model.errors import ProvisionError
from provision.model.value import Value

if TYPE_CHECKING:
    from provision.commands.project import Project
    from provision.engine.loop import Loop


class Command(Value, frozen=True, kw_only=True, tag=True, tag_field="name"):
    later: bool = False  # Store the goal, and leave the work to the next `apply`.

    def edited(self, project: "Project") -> "Project":
        """With the inventory as the command leaves it."""
        return project

    def scope_in(self, project: "Project") -> Scope:
        return Scope()

    def consenting(self) -> Collection[str] | None:
        """The hosts whose removal, or whose foreign files, consent to this command covers. None is all."""
        return ()

    def start(self, loop: "Loop", project: "Project") -> None:
        """Observes, gets consent and stores the goal. The loop does the rest, in this run or a later one."""
        raise NotImplementedError


class OnKdc(Command, frozen=True, kw_only=True):
    """Contacts no host. Its outcome is its notes."""

    def scope_in(self, project: "Project") -> Scope:
        return Scope(frozenset(), frozenset(["keytabs"]))

    def observe(self, loop: "Loop", principals: Collection[str]) -> None:
        loop.observe()
        loop.run.principals = tuple(principals)
        loop.run.ask_kdc(principals)


class Rotate(Command, frozen=True, kw_only=True):
    def has_something_to_rotate(self, loop: "Loop") -> bool:
        return bool(loop.run.records.cluster.realm)

    def begin_rotation(self, loop: "Loop", *, expect_changes: bool = False) -> None:
        if not self.has_something_to_rotate(loop):
            raise ProvisionError("There is nothing to rotate yet. Run `provision apply` first.")
        if not self.later:
            loop.observe(expect_changes=expect_changes)
