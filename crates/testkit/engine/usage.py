"""The context size of each model call."""

from typing import Any

from google.antigravity.conversation.conversation import Conversation


class ContextSizes:
    """The engine keeps a running total; unless it lags, each rise is one model call's context.

    The SDK updates that total ahead of the steps that it yields, so sampling it between steps can
    merge two calls into one. It has no public hook for a rise, hence the tap on its events.
    """

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._sizes: list[int] = []
        connection: Any = conversation.connection
        self._process_event = connection._processor.process_event
        connection._processor.process_event = self._tap

    def take(self) -> list[int]:
        sizes, self._sizes = self._sizes, []
        return sizes

    async def _tap(self, event: object) -> None:
        before = self._total()
        await self._process_event(event)
        if (rise := self._total() - before) > 0:
            self._sizes.append(rise)

    def _total(self) -> int:
        return self._conversation.total_usage.total_token_count or 0
