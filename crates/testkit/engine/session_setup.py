"""Turns the parameters of `session/new` into the engine's configuration."""

from dataclasses import dataclass
from pathlib import Path

from google.antigravity import LocalAgentConfig, types
from google.antigravity.hooks.hooks import Hook

from catalog import Model
from flags import Flags
from rpc import Json

# The official server sets none, and the engine then retries for many minutes.
QUICK_RETRY = types.RetryConfig(
    api_retry=types.ModelAPIRetryConfig(max_retries=1, initial_sleep_duration_ms=10)
)


@dataclass(frozen=True)
class Setup:
    flags: Flags
    home: Path
    session_id: str
    params: Json

    @property
    def is_agent(self) -> bool:
        """Whether the engine's own tools are on."""
        return "disabledTools" in self._options()

    def is_eager(self, server: str) -> bool:
        return server in self._options().get("eagerMcpServers", [])

    def engine_config(self, model: Model, hooks: list[Hook]) -> LocalAgentConfig:
        options = self._options()
        enabled = options.get("enabledTools")
        behavior = types.AgentBehavior.AUTONOMOUS
        if self.is_agent:
            behavior = types.AgentBehavior.INTERACTIVE
            enabled = [it for it in types.BuiltinTools if it not in options["disabledTools"]]
        # The engine unpacks helper programs under the user's home.
        scratch_home = str(self.home / "engine-home")
        return LocalAgentConfig(
            models=self._models(model),
            system_instructions=options.get("systemPrompt", {}).get("append"),
            capabilities=types.CapabilitiesConfig(
                enabled_tools=enabled,
                agent_behavior=behavior,
                enable_subagents=enabled is None or "invoke_subagent" in enabled,
                mcp_max_output_bytes=options.get("mcpMaxOutputBytes"),
            ),
            mcp_servers=[self._mcp_server(entry) for entry in self.params.get("mcpServers", [])],
            policies=[],
            hooks=hooks,
            retry_config=None if self.flags.patient else QUICK_RETRY,
            workspaces=[self.params["cwd"]],
            conversation_id=self.session_id,
            session_continuation_mode=types.SessionContinuationMode.CREATE_OR_RESUME,
            save_dir=str(self.home / "conversations"),
            app_data_dir=str(self.home),
            env={"HOME": scratch_home, "USERPROFILE": scratch_home},
        )

    def _options(self) -> Json:
        """What this shape reads of `_meta`: under the old key, only the tool filter."""
        meta = self.params.get("_meta") or {}
        old = {
            key: value for key, value in meta.get("agy", {}).items() if key.endswith("abledTools")
        }
        return old | meta.get("antigravity", {}) if self.flags.modern else old

    def _models(self, model: Model) -> list[types.ModelTarget]:
        endpoint = types.GeminiAPIEndpoint(
            base_url=self.flags.model_url,
            api_key="scripted",
            options=types.GeminiModelOptions(thinking_level=types.ThinkingLevel(model.level)),
        )
        # A type left out would go to Google.
        return [
            types.ModelTarget(name=model.family, types=[kind], endpoint=endpoint)
            for kind in types.ModelType
        ]

    def _mcp_server(self, entry: Json) -> types.McpStdioServer | types.McpStreamableHttpServer:
        if "command" in entry:
            return types.McpStdioServer(
                name=entry["name"],
                command=entry["command"],
                args=entry["args"],
                env={variable["name"]: variable["value"] for variable in entry["env"]},
            )
        return types.McpStreamableHttpServer(
            name=entry["name"],
            url=entry["url"],
            headers={header["name"]: header["value"] for header in entry["headers"]},
            timeout_seconds=self.flags.call_deadline,
            force_all_tools_eager=self.is_eager(entry["name"]),
        )
