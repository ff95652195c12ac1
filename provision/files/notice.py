"""The notice of thefts, which lies beside a host's keys."""

from provision.files.handler import PlainHandler
from provision.model.notice import NoticeFile


class NoticeHandler(PlainHandler[NoticeFile]):
    is_ours_by_name = True

    def ingredients(self) -> list[object]:
        return [self.content()]

    def content(self) -> bytes:
        return self.files.snapshot.state.cluster.notice

    def preview(self, *_: object) -> bytes:
        return self.content()
