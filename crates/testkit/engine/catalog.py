"""The models on offer, and the config options that choose among them."""

from dataclasses import dataclass

from rpc import Json, RpcError

FAMILIES = {
    "gemini-3.8-flash": ("Gemini 3.8 Flash", ["high", "medium", "low"]),
    "gemini-3.7-flash": ("Gemini 3.7 Flash", ["high", "medium", "low"]),
    "gemini-3.1-pro": ("Gemini 3.1 Pro", ["high", "low"]),
}
MODES = {"default": "Default", "auto_edit": "Auto Edit", "yolo": "YOLO"}


@dataclass(frozen=True)
class Model:
    family: str = "gemini-3.8-flash"
    level: str = "high"

    @property
    def tiered_id(self) -> str:
        """The id that holds the effort, as 1.3.0 lists it."""
        plain = f"{self.family}-{self.level}"
        return "gemini-pro-agent" if plain == "gemini-3.1-pro-high" else plain

    @property
    def name(self) -> str:
        return f"{FAMILIES[self.family][0]} ({self.level.title()})"


MODELS = [Model(family, level) for family, (_, levels) in FAMILIES.items() for level in levels]


class Choices:
    """One session's config options."""

    def __init__(self, *, modern: bool) -> None:
        self._modern = modern
        self.model = Model()
        self.mode = "default"

    def options(self) -> list[Json]:
        model = self.model
        mode = _select("mode", "mode", self.mode, MODES)
        if not self._modern:
            tiered = {each.tiered_id: each.name for each in MODELS}
            return [_select("model", "model", model.tiered_id, tiered), mode]
        families = {family: name for family, (name, _) in FAMILIES.items()}
        levels = {level: level.title() for level in FAMILIES[model.family][1]}
        return [
            _select("model", "model", model.family, families),
            _select("thinking_level", "thought_level", model.level, levels),
            mode,
        ]

    def models(self) -> Json:
        """Both shapes list every family at every effort here."""
        listed = [{"modelId": each.tiered_id, "name": each.name} for each in MODELS]
        return {"availableModels": listed, "currentModelId": self.model.tiered_id}

    def set(self, option_id: str, value: str) -> None:
        option = next((each for each in self.options() if each["id"] == option_id), None)
        if option is None:
            raise RpcError(-32602, f"Unknown config option '{option_id}'.")
        offered = [choice["value"] for choice in option["options"]]
        if value not in offered and option_id == "model":
            message = f"Model '{value}' is not available for the current authentication method."
            raise RpcError(-32602, message, {"availableModels": offered})
        if value not in offered:
            raise RpcError(-32602, f"Invalid value '{value}' for '{option_id}'.")

        if option_id == "mode":
            self.mode = value
        elif option_id == "thinking_level":
            self.model = Model(self.model.family, value)
        elif self._modern:
            levels = FAMILIES[value][1]
            self.model = Model(value, self.model.level if self.model.level in levels else levels[0])
        else:
            self.model = next(each for each in MODELS if each.tiered_id == value)


def _select(option_id: str, category: str, current: str, names: dict[str, str]) -> Json:
    return {
        "id": option_id,
        "name": option_id.replace("_", " ").title(),
        "category": category,
        "type": "select",
        "currentValue": current,
        "options": [{"value": value, "name": name} for value, name in names.items()],
    }
