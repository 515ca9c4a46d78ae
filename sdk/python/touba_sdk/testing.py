"""Test handlers without running Touba."""

from __future__ import annotations

import importlib
import json
import socket
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from threading import Event
from typing import Any
from unittest.mock import patch

from ._invoke import Handler, to_json
from ._serve import imported_handlers
from ._types import Context, Effect, EffectReceipt

__all__ = ["call_handler", "no_network"]


def call_handler(
    module: str,
    *,
    arguments: Mapping[str, Any] | None = None,
    secrets: Mapping[str, str] | None = None,
    grants: Sequence[str] | None = None,
    effect: Effect | None = None,
    cancelled: Event | None = None,
    on_receipt: Callable[[EffectReceipt], None] | None = None,
) -> Any:
    """Calls a handler in the test's own process, with no sandbox, and returns its value. What it raises is raised here.

    `module` is its dotted name, such as "handlers.main.greet_handler". An argument that is an Optional may be left out,
    None or its bare value. By default the call has the grants that the handler requires, and a new effect.
    """
    handler = _load(module)
    given = dict(arguments or {})
    for parameter in handler.tool.input_signature:
        name, type_ref = parameter["name"], parameter["type_ref"]
        if name in given or type_ref.startswith("optional:"):
            given[name] = _as_sent(type_ref, given.get(name))
    request = {
        "arguments": _over_the_wire(given),
        "grants": list(handler.tool.required_grants if grants is None else grants),
        "secret_handles": list(secrets or {}),
        "limits": {"timeout_ms": 5000, "max_payload_bytes": 1024 * 1024},
        "execution_context": {"run_id": "run:test", "caller_ref": None, "agent_ref": None, "agent_invocation_id": None},
        "effect": effect or {"effect_id": str(uuid.uuid4()), "attempt_index": 0, "request_digest": "test"},
    }
    event = cancelled or Event()
    result = handler.invoke(handler.tool.tool_ref, Context(request, secrets or {}, lambda: event))
    if on_receipt and result.effect_receipt:
        on_receipt(result.effect_receipt)
    return _over_the_wire(result.value)


@contextmanager
def no_network() -> Iterator[None]:
    """Refuses every lookup and connection made through `socket`. It also decorates a test."""

    def refuse(*_arguments: object, **_options: object) -> None:
        raise RuntimeError("this test has no network: replace the call with unittest.mock.patch")

    connections = patch.multiple(socket.socket, connect=refuse, connect_ex=refuse, sendto=refuse)
    with connections, patch.multiple(socket, getaddrinfo=refuse, gethostbyname=refuse):
        yield


def _load(module: str) -> Handler:
    importlib.import_module(module)
    if module not in imported_handlers:
        raise RuntimeError(f"{module} did not call define_tool while it loaded")
    return imported_handlers[module]


def _as_sent(type_ref: str, value: Any) -> Any:
    """An argument as Touba would send it, as far as the signature tells: it does not describe a record's fields."""
    wrapper, _, inner = type_ref.partition(":")
    if wrapper == "list" and isinstance(value, list):
        return [_as_sent(inner, item) for item in value]
    if wrapper != "optional" or (isinstance(value, dict) and "present" in value):
        return value
    return {"present": False} if value is None else {"present": True, "value": _as_sent(inner, value)}


def _over_the_wire(value: object) -> Any:
    """A test sees what Touba would: a date as its text, and a tuple as a list."""
    return json.loads(to_json(value))
