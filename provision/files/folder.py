"""A folder whose owner and mode matter. What is inside is not ours, so it is never removed."""

from provision.files.handler import Comparison, Handler
from provision.model.files import Folder


class FolderHandler(Handler[Folder]):
    kind = "folder"

    def ingredients(self) -> list[object]:
        return []

    def compare(self, ready: bool) -> Comparison:
        return Comparison(right=self.facts is not None)
