"""Announces the engine's own tools as server 1.5.0 does, in a session that has them on."""

import uuid
from dataclasses import dataclass
from urllib.parse import unquote, urlparse

from google.antigravity import types
from google.antigravity.hooks import hooks

from rpc import Json, Peer
from session_setup import Setup
from tool_calls import BUILTIN_KINDS, OPTIONS, OUTCOMES


@dataclass
class Running:
    call_id: str
    subject: str
    step_id: str | None = None


class Actions:
    def __init__(self, peer: Peer, setup: Setup) -> None:
        self._peer = peer
        self._setup = setup
        self._running: list[Running] = []

    def hooks(self) -> list[hooks.Hook]:
        # Closures, because the SDK deep-copies its configuration, and a bound method's object.
        async def before(call: types.ToolCall) -> types.HookResult:
            return types.HookResult(allow=await self._ask(call), message="Denied by user (*)")

        async def question(spec: types.AskQuestionInteractionSpec) -> types.QuestionHookResult:
            responses = [await self._put(entry) for entry in spec.questions]
            return types.QuestionHookResult(responses=responses)

        return [hooks.pre_tool_call_decide(before), hooks.on_interaction(question)]

    def watch(self, step: types.Step) -> None:
        """A step's id is not its hook's, so it is known by its file or its command."""
        for call in step.tool_calls:
            subject = _subject(str(call.name), call.args)
            mine = (it for it in self._running if it.step_id == step.id)
            alike = (it for it in self._running if not it.step_id and it.subject == subject)
            running = next(mine, None) or next(alike, None)
            if running and not running.step_id:
                running.step_id = step.id
                self._update("tool_call_update", running.call_id, {"status": "in_progress"})
            if running and step.status in OUTCOMES:
                self._running.remove(running)
                ended = {"status": OUTCOMES[step.status], "rawOutput": _output(step, call.args)}
                self._update("tool_call_update", running.call_id, ended)

    def end_turn(self) -> None:
        while self._running:
            self._update("tool_call_update", self._running.pop().call_id, {"status": "failed"})

    async def _ask(self, call: types.ToolCall) -> bool:
        name, call_id = str(call.name), uuid.uuid4().hex
        if name == "ask_question":
            return True
        shown = _describe(name, call.args)
        if call.server_name:
            shown["rawInput"] = {"arguments": call.args.get("Arguments")}
            shown["_meta"] = {"mcp": {"tool": name, "server": call.server_name}}
        if name == "view_file":
            self._update("tool_call", call_id, shown | {"status": "in_progress"})
        elif await self._request(call_id, shown, OPTIONS) not in ("allow", "allow_always"):
            ended = {"status": "failed", "rawOutput": "Rejected by user"}
            self._update("tool_call_update", call_id, ended)
            return False
        self._running.append(Running(call_id, _subject(name, call.args)))
        return True

    async def _put(self, entry: types.AskQuestionEntry) -> types.QuestionResponse:
        call_id = f"interaction_{uuid.uuid4().hex[:8]}"
        options = [
            {"optionId": it.id, "name": it.text, "kind": "allow_once"} for it in entry.options
        ]
        chosen = await self._request(call_id, {"title": entry.question, "rawInput": {}}, options)
        self._update("tool_call_update", call_id, {"status": "completed"})
        if chosen is None:
            return types.QuestionResponse(skipped=True)
        return types.QuestionResponse(selected_option_ids=[chosen])

    async def _request(self, call_id: str, shown: Json, options: list[Json]) -> str | None:
        self._update("tool_call", call_id, shown | {"status": "pending"})
        call = shown | {"toolCallId": call_id, "status": "pending"}
        params = {"sessionId": self._setup.session_id, "toolCall": call, "options": options}
        reply = await self._peer.request("session/request_permission", params)
        chosen: str | None = reply.get("outcome", {}).get("optionId")
        return chosen

    def _update(self, kind: str, call_id: str, fields: Json) -> None:
        update = {"sessionUpdate": kind, "toolCallId": call_id, **fields}
        self._peer.notify("session/update", {"sessionId": self._setup.session_id, "update": update})


def _subject(name: str, args: Json) -> str:
    keys = ["CommandLine", "command_line", "TargetFile", "AbsolutePath", "file_path", "path"]
    subject = next((str(args[key]) for key in keys if key in args), name)
    return unquote(urlparse(subject).path) if subject.startswith("file://") else subject


def _describe(name: str, args: Json) -> Json:
    subject, kind = _subject(name, args), BUILTIN_KINDS.get(name, "other")
    title = subject if kind == "execute" else f"Run {name}?"
    shown: Json = {"title": title, "kind": kind, "rawInput": args}
    if kind in ("read", "edit"):
        shown["locations"] = [{"path": subject}]
    if name == "create_file":
        shown["content"] = [{"type": "diff", "path": subject, "newText": args["CodeContent"]}]
    elif name == "edit_file":
        texts = {"oldText": args["TargetContent"], "newText": args["ReplacementContent"]}
        shown["content"] = [{"type": "diff", "path": subject, **texts}]
    return shown


def _output(step: types.Step, args: Json) -> Json | str | None:
    if "command_line" in args and not step.error:
        output = args.get("combined_output", "")
        return {"exitCode": args.get("exit_code", 0), "combinedOutput": output}
    return step.error or args.get("summary")
