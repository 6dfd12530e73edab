"""The command line."""

import argparse
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Flags:
    shape: str
    model_url: str
    log: Path
    call_deadline: int | None
    signed_out: bool
    no_rebuild: bool
    patient: bool
    lagging: bool

    @property
    def modern(self) -> bool:
        """Whether the server has what 1.4.0 brought."""
        return self.shape != "1.3.0"


def parse_flags() -> Flags:
    parser = argparse.ArgumentParser(description="An ACP server over Google's real engine.")
    parser.add_argument("--shape", choices=["1.5.2", "1.3.0"], default="1.5.2")
    parser.add_argument("--model-url", required=True, help="the scripted model's address")
    parser.add_argument("--log", type=Path, required=True, help="folder for received messages")
    parser.add_argument("--call-deadline", type=int, help="seconds for a tool call (180)")
    parser.add_argument("--signed-out", action="store_true", help="require `authenticate`")
    parser.add_argument("--no-rebuild", action="store_true", help="keep an engine that failed")
    parser.add_argument("--patient", action="store_true", help="retry for minutes, as Google does")
    parser.add_argument("--lagging", action="store_true", help="pass text and usage on late")
    parser.add_argument("--uid", help="ignored; the official server needs it on Linux")
    values = vars(parser.parse_args())
    del values["uid"]
    return Flags(**values)
