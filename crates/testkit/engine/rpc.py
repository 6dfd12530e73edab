"""JSON-RPC on stdio, one message to a line."""

import asyncio
import itertools
import json
import logging
import os
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]
Handler = Callable[[str, Json], Awaitable[Json]]

logger = logging.getLogger(__name__)


class RpcError(Exception):
    def __init__(self, code: int, message: str, data: Json | None = None) -> None:
        super().__init__(message)
        self.body = {"code": code, "message": message, "data": data}


class Peer:
    def __init__(self) -> None:
        self._ids = itertools.count()
        self._replies: dict[int, asyncio.Future[Json]] = {}

    def notify(self, method: str, params: Json) -> None:
        _send({"method": method, "params": params})

    async def request(self, method: str, params: Json) -> Json:
        """Returns the client's result, which is empty if it answered with an error."""
        request_id = next(self._ids)
        self._replies[request_id] = asyncio.get_running_loop().create_future()
        _send({"id": request_id, "method": method, "params": params})
        return await self._replies[request_id]

    async def serve(self, handler: Handler, log_dir: Path) -> None:
        """Reads until stdin closes, copying each line to a file of this process's own."""
        running: set[asyncio.Task[None]] = set()
        with (log_dir / f"{time.time_ns()}-{os.getpid()}.jsonl").open("wb") as log:
            while line := await asyncio.to_thread(sys.stdin.buffer.readline):
                log.write(line)
                log.flush()
                message = json.loads(line)
                if "method" in message:
                    # A task each, so that a cancel can overtake the prompt that it is for.
                    task = asyncio.create_task(_answer(handler, message))
                    running.add(task)
                    task.add_done_callback(running.discard)
                elif not (reply := self._replies.pop(message["id"])).done():
                    reply.set_result(message.get("result") or {})
        for task in running:
            task.cancel()


async def _answer(handler: Handler, message: Json) -> None:
    try:
        outcome = {"result": await handler(message["method"], message.get("params") or {})}
    except RpcError as error:
        outcome = {"error": error.body}
    except Exception as error:
        logger.exception("%s failed", message["method"])
        outcome = {"error": RpcError(-32603, "Internal error", {"details": repr(error)}).body}
    if "id" in message:
        _send({"id": message["id"], **outcome})


def _send(message: Json) -> None:
    sys.stdout.buffer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    sys.stdout.buffer.flush()
