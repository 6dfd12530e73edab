"""Announces the engine's tool calls, and asks the client's permission for each."""

import uuid
from collections import deque

from google.antigravity import types
from google.antigravity.hooks import hooks

from catalog import Choices
from rpc import Json, Peer
from session_setup import Setup

OPTIONS = [
    {"optionId": "allow_always", "name": "Allow Always", "kind": "allow_always"},
    {"optionId": "allow", "name": "Allow", "kind": "allow_once"},
    {"optionId": "deny", "name": "Deny", "kind": "reject_once"},
]
OUTCOMES = {types.StepStatus.DONE: "completed", types.StepStatus.ERROR: "failed"}
BUILTIN_KINDS = {
    "create_file": "edit",
    "edit_file": "edit",
    "read_url_content": "fetch",
    "run_command": "execute",
    "search_web": "search",
    "view_file": "read",
}


class ToolCalls:
    def __init__(self, peer: Peer, setup: Setup, choices: Choices) -> None:
        self._peer = peer
        self._setup = setup
        self._choices = choices
        # In the order of their steps. `None` stands for a call that was denied.
        self._unfinished: deque[str | None] = deque()
        self._unstarted: deque[tuple[str, str | None]] = deque()
        self._seen_steps: set[str] = set()

    def hooks(self) -> list[hooks.Hook]:
        """No hook follows a call: the engine dies if a cancel overtakes that hook's answer."""

        # A closure, because the SDK deep-copies its configuration, and a bound method's object.
        async def before(call: types.ToolCall) -> types.HookResult:
            return types.HookResult(allow=await self._ask(call), message="Denied by user (*)")

        return [hooks.pre_tool_call_decide(before)]

    def watch(self, step: types.Step) -> None:
        is_new = step.type == types.StepType.TOOL_CALL and step.id not in self._seen_steps
        if is_new and self._unstarted:
            self._seen_steps.add(step.id)
            call_id, title = self._unstarted.popleft()
            running = {"toolCallId": call_id, "status": "in_progress"}
            self._update("tool_call_update", running | ({"title": title} if title else {}))
        if step.type == types.StepType.TOOL_CALL and step.status in OUTCOMES and self._unfinished:
            summaries = (call.args.get("summary") for call in step.tool_calls)
            output = step.error or next(summaries, None)
            self._finish(self._unfinished.popleft(), OUTCOMES[step.status], output)

    def end_turn(self) -> None:
        self._unstarted.clear()
        while self._unfinished:
            self._finish(self._unfinished.popleft(), "failed")

    async def _ask(self, call: types.ToolCall) -> bool:
        call_id = uuid.uuid4().hex
        shown = {"toolCallId": call_id, "status": "pending", **self._describe(call)}
        self._update("tool_call", shown)
        if self._choices.mode != "yolo":
            reply = await self._peer.request(
                "session/request_permission",
                {"sessionId": self._setup.session_id, "toolCall": shown, "options": OPTIONS},
            )
            if reply.get("outcome", {}).get("optionId") not in ("allow", "allow_always"):
                self._finish(call_id, "failed")
                self._unfinished.append(None)
                return False
        self._unfinished.append(call_id)
        self._unstarted.append((call_id, None if "_meta" in shown else f"Running {call.name}"))
        return True

    def _describe(self, call: types.ToolCall) -> Json:
        name, server = str(call.name), call.server_name
        if server and not self._setup.is_eager(server):
            arguments = call.args.get("Arguments")
            flat = arguments if isinstance(arguments, dict) else {}
            return {
                "title": f"{server}_{name}",
                "kind": "other",
                "content": [],
                "rawInput": {"arguments": arguments, **flat},
                "_meta": {"mcp": {"tool": name, "server": server}, "is_mcp_tool_call": True},
            }
        # An eager tool looks just like a built-in of the same name.
        kind = BUILTIN_KINDS.get(name, "other")
        return {"title": f"Run {name}?", "kind": kind, "rawInput": call.args}

    def _finish(self, call_id: str | None, status: str, output: str | None = None) -> None:
        if call_id:
            ended = {"toolCallId": call_id, "status": status, "rawOutput": output}
            self._update("tool_call_update", ended)

    def _update(self, kind: str, fields: Json) -> None:
        update = {"sessionUpdate": kind, **fields}
        self._peer.notify("session/update", {"sessionId": self._setup.session_id, "update": update})
