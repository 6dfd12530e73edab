"""One ACP session: an engine process, and the turns that run on it."""

import asyncio
import base64
import contextlib
import re
import sys

from google.antigravity import Agent, types
from google.antigravity.conversation.conversation import Conversation
from websockets import ConnectionClosed

from actions import Actions
from catalog import Choices, Model
from rpc import Json, Peer, RpcError
from session_setup import Setup
from tool_calls import ToolCalls
from usage import ContextSizes

CONTEXT_SIZE = 1_048_576
LAG_SECONDS = 0.1
CANCEL_TEXT = "The request was cancelled by the client."
API_ERROR = re.compile(r"Error 4\d\d, Message: (.*?), Status: ", re.DOTALL)
ENGINE_FAILURES = (
    types.AntigravityConnectionError,
    types.AntigravityExecutionError,
    ConnectionClosed,
)


class Session:
    def __init__(self, peer: Peer, setup: Setup) -> None:
        self.choices = Choices(modern=setup.flags.modern)
        self._peer = peer
        self._setup = setup
        self._tool_calls = (
            Actions(peer, setup) if setup.is_agent else ToolCalls(peer, setup, self.choices)
        )
        self._engine: tuple[Conversation, ContextSizes, Model] | None = None
        self._engine_scope = contextlib.AsyncExitStack()
        self._busy = False
        self._cancelled = False
        self._running: Conversation | None = None

    async def prompt(self, blocks: list[Json]) -> Json:
        if self._busy:
            raise RpcError(-32603, "A foreground turn is already active")
        self._busy, self._cancelled = True, False
        try:
            await self._run_turn([_content(block) for block in blocks])
        except types.AntigravityCancelledError:
            pass
        except ENGINE_FAILURES as error:
            if not self._cancelled:
                self._report(error)
            if not self._cancelled or "MCP load failed" in str(error):
                await self._discard_closed_engine()
        finally:
            self._busy, self._running = False, None
            self._tool_calls.end_turn()
        if self._cancelled:
            self._say("agent_message_chunk", CANCEL_TEXT)
        return {"stopReason": "cancelled" if self._cancelled else "end_turn"}

    async def cancel(self) -> None:
        self._cancelled = True
        if self._running:
            await self._running.cancel()

    async def stop_engine(self) -> None:
        self._engine = None
        # Raised if the engine has died already.
        with contextlib.suppress(types.AntigravityExecutionError):
            await self._engine_scope.aclose()

    async def _discard_closed_engine(self) -> None:
        """The engine closes a conversation whose turn failed, or was cancelled in MCP set-up.

        A further prompt would end empty, and the next would hang. The official server is said to
        rebuild a lost engine, so by default the next prompt resumes in a new one.
        """
        if not self._setup.flags.no_rebuild:
            await self.stop_engine()

    async def _conversation(self) -> tuple[Conversation, ContextSizes]:
        """Starts the engine on first use, and again for another model: its own is fixed."""
        model = self.choices.model
        if self._engine is None or self._engine[2] != model:
            await self.stop_engine()
            agent = Agent(self._setup.engine_config(model, self._tool_calls.hooks()))
            await self._engine_scope.enter_async_context(agent)
            self._engine = (agent.conversation, ContextSizes(agent.conversation), model)
        return self._engine[:2]

    async def _run_turn(self, content: list[types.ContentPrimitive]) -> None:
        conversation, sizes = await self._conversation()
        await conversation.send(content)
        self._running = conversation
        if self._cancelled:
            await conversation.cancel()
        async for step in conversation.receive_steps():
            if self._setup.flags.lagging:
                await asyncio.sleep(LAG_SECONDS)
            self._report_usage(sizes)
            self._tool_calls.watch(step)
            spoken = step.source == types.StepSource.MODEL and step.target == types.StepTarget.USER
            if spoken and step.status != types.StepStatus.ERROR:
                self._say("agent_thought_chunk", step.thinking_delta)
                self._say("agent_message_chunk", step.content_delta)
        self._report_usage(sizes)

    def _report(self, error: Exception) -> None:
        """A failure becomes assistant text; only stderr tells it from an answer."""
        mark = f"Antigravity SDK error processing prompt for session {self._setup.session_id}"
        print(f"{mark}\n{type(error).__name__}: {error}", file=sys.stderr, flush=True)
        self._say("agent_message_chunk", _failure_text(error))

    def _report_usage(self, sizes: ContextSizes) -> None:
        for used in sizes.take():
            self._update({"sessionUpdate": "usage_update", "used": used, "size": CONTEXT_SIZE})

    def _say(self, kind: str, text: str) -> None:
        if text:
            self._update({"sessionUpdate": kind, "content": {"type": "text", "text": text}})

    def _update(self, update: Json) -> None:
        self._peer.notify("session/update", {"sessionId": self._setup.session_id, "update": update})


def _failure_text(error: Exception) -> str:
    if isinstance(error, types.AntigravityExecutionError):
        return f"Agent execution error: {error}"
    if refusal := API_ERROR.search(str(error)):
        return refusal[1]
    return f"Agent connection was lost and could not be re-established: {error}"


def _content(block: Json) -> types.ContentPrimitive:
    match block["type"]:
        case "text":
            return str(block["text"])
        case "image":
            return types.Image(data=base64.b64decode(block["data"]), mime_type=block["mimeType"])
        case other:
            raise RpcError(-32602, f"Unsupported content block '{other}'.")
