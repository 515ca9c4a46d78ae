"""Runs a handler on one request, the same way under Touba and in a test."""

from __future__ import annotations

import json
from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any, NoReturn

from ._types import Context, Run, Tool, ToolResult, ToubaHandlerError

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

PROTOCOL = "touba-tool-handler-v1"


class Handler:
    def __init__(self, tool: Tool[Any, Any], run: Run[Any, Any]) -> None:
        self.tool = tool
        self.run = run
        self._loop: AbstractEventLoop | None = None

    def invoke(self, tool_ref: str, context: Context) -> ToolResult[Any]:
        self._validate(tool_ref, context)
        signature = self.tool.input_signature
        request = context.arguments[signature[0]["name"]] if len(signature) == 1 else context.arguments
        returned = self.run(request, context)
        if isinstance(returned, Awaitable):
            returned = self._wait_for(returned)
        return returned if isinstance(returned, ToolResult) else ToolResult(returned)

    def _validate(self, tool_ref: str, context: Context) -> None:
        """Touba has already decided that the call is allowed. This catches a handler that has drifted from its tool."""

        def refuse(code: str, message: str) -> NoReturn:
            receipt = context.create_effect_receipt("not_applied") if context.effect else None
            raise ToubaHandlerError(code, message, effect_receipt=receipt)

        tool = self.tool
        if not isinstance(tool, Tool) or not callable(self.run):
            refuse("HandlerDefinitionInvalid", "define_tool needs a Tool, and then run, a function")
        if tool.tool_ref != tool_ref:
            refuse("HandlerToolRefMismatch", f"this handler is for {tool.tool_ref}, and is bound to {tool_ref}")
        for grant in tool.required_grants:
            if grant not in context.grants:
                refuse("HandlerGrantMissing", f"this handler needs the grant {grant}")
        for handle in tool.required_secret_handles:
            if not context.env.get(handle):
                refuse("HandlerSecretMissing", f"this handler needs the secret {handle}")
        for parameter in tool.input_signature:
            if parameter["name"] not in context.arguments:
                message = f"input_signature lists {parameter['name']}, and the call has no argument of that name"
                refuse("HandlerSignatureMismatch", message)

    def _wait_for(self, work: Awaitable[Any]) -> Any:
        """One loop serves every call, since a kept client or pool belongs to the loop that it was made in."""
        if self._loop is None:
            # Importing asyncio takes longer than the rest of start-up, so it is imported on demand.
            import asyncio

            self._loop = asyncio.new_event_loop()
        return self._loop.run_until_complete(work)


def to_json(value: object) -> bytes:
    """Encodes as UTF-8, since escapes would count against `max_payload_bytes`. Only a lone surrogate is escaped."""
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False, default=_date_as_text)
    return text.encode(errors="backslashreplace")


def _date_as_text(value: object) -> str:
    from datetime import date

    if isinstance(value, date):
        return value.isoformat()
    raise TypeError(f"a result cannot hold a {type(value).__name__}, which is not JSON")
