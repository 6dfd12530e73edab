"""An ACP v1 server over Google's real engine, shaped like the official server.

The engine, its MCP client and its limits are real. The ACP messages are an imitation, and
the model is whatever listens at --model-url.
"""

import asyncio
import logging
import os

from flags import parse_flags
from server import Server

# Meant for the official server's copy of the engine; the SDK brings its own.
os.environ.pop("ANTIGRAVITY_HARNESS_PATH", None)
# As in the official server, the SDK's log carries the engine's stderr and every payload.
logging.basicConfig(
    level=logging.INFO,
    format="%(levelname).1s%(asctime)s %(process)d %(filename)s:%(lineno)d] %(message)s",
    datefmt="%m%d %H:%M:%S.000000",
)
asyncio.run(Server(parse_flags()).run())
