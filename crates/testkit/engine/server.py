"""The ACP methods."""

import json
import os
import uuid
from pathlib import Path

from flags import Flags
from rpc import Json, Peer, RpcError
from session import Session
from session_setup import Setup

AUTH_METHODS = {
    "oauth-personal": "Log in with Google",
    "oauth-business": "Log in with Gemini Enterprise",
    "gemini-api-key": "Gemini API key",
    "agent-platform": "Gemini Enterprise Agent Platform",
}


class Server:
    def __init__(self, flags: Flags) -> None:
        self._flags = flags
        self._peer = Peer()
        self._sessions: dict[str, Session] = {}
        # No default: a test must never touch the user's own ~/.gemini.
        self._home = Path(os.environ["GEMINI_HOME"]).absolute() / "antigravity-acp"
        self._conversations = self._home / "conversations"
        self._conversations.mkdir(parents=True, exist_ok=True)
        self._settings = self._home / "settings.json"
        self._signed_in = not flags.signed_out or "auth" in self._read_settings()

    async def run(self) -> None:
        await self._peer.serve(self._handle, self._flags.log)
        for session in self._sessions.values():
            await session.stop_engine()

    async def _handle(self, method: str, params: Json) -> Json:
        match method:
            case "initialize":
                return self._initialize(params)
            case "authenticate":
                return self._authenticate(params["methodId"])
            case "session/new":
                session_id = str(uuid.uuid4())
                return {"sessionId": session_id, **await self._open(session_id, params)}
            case "session/resume":
                if not (self._conversations / f"{params['sessionId']}.meta").exists():
                    raise RpcError(-32002, "Session not found in the current GEMINI_HOME")
                return await self._open(params["sessionId"], params)
            case "session/set_config_option":
                choices = self._session(params).choices
                choices.set(params["configId"], params["value"])
                return {"configOptions": choices.options()}
            case "session/prompt":
                return await self._session(params).prompt(params["prompt"])
            case "session/cancel":
                await self._session(params).cancel()
                return {}
            case _:
                raise RpcError(-32601, "Method not found", {"method": method})

    def _initialize(self, params: Json) -> Json:
        capabilities: Json = {
            "promptCapabilities": {"image": True},
            "mcpCapabilities": {"http": True},
            "sessionCapabilities": {"resume": {}},
        }
        if self._flags.modern:
            capabilities["_meta"] = {"antigravity": {"systemPrompt": {"append": True}}}
        return {
            "protocolVersion": params["protocolVersion"],
            "agentInfo": {"name": "antigravity-acp", "version": self._flags.shape},
            "agentCapabilities": capabilities,
            "authMethods": [{"id": key, "name": name} for key, name in AUTH_METHODS.items()],
        }

    def _authenticate(self, method: str) -> Json:
        if method not in AUTH_METHODS:
            raise RpcError(-32602, f"Unknown authentication method '{method}'.")
        self._settings.write_text(json.dumps({**self._read_settings(), "auth": {"type": method}}))
        self._signed_in = True
        return {}

    async def _open(self, session_id: str, params: Json) -> Json:
        if not self._signed_in:
            advice = {"message": f"Call authenticate, or set auth.type in {self._settings}."}
            raise RpcError(-32000, "Authentication required", advice)
        if earlier := self._sessions.get(session_id):
            await earlier.stop_engine()
        setup = Setup(self._flags, self._home, session_id, params)
        session = self._sessions[session_id] = Session(self._peer, setup)
        (self._conversations / f"{session_id}.meta").write_text(json.dumps({"cwd": params["cwd"]}))
        return {"configOptions": session.choices.options(), "models": session.choices.models()}

    def _session(self, params: Json) -> Session:
        if session := self._sessions.get(params["sessionId"]):
            return session
        raise RpcError(-32603, "Internal error", {"details": "Session not found"})

    def _read_settings(self) -> Json:
        return json.loads(self._settings.read_bytes()) if self._settings.exists() else {}
