"""Answers Touba's requests on stdin."""

from __future__ import annotations

import io
import json
import os
import signal
import sys
import threading
import time
from typing import Any

from ._failures import describe_fault, public_failure
from ._invoke import PROTOCOL, Handler, to_json
from ._types import Context, Request, Result, Run, Tool, ToubaHandlerError

READY, PART, RESPONSE, FAULT = b"?", b"+", b"=", b"!"
PART_BYTES = 4000
"""A write of up to 4096 bytes to a pipe is atomic. This leaves room for the marker."""
WATCH_INTERVAL_SECONDS = 0.2

imported_handlers: dict[str, Handler] = {}
"""The handler of each module that was imported and not run, as by a test, by the module's name."""


def define_tool(tool: Tool[Request, Result], run: Run[Request, Result]) -> None:
    """Makes this file the handler of one tool. Write it last: Touba ends the process when it has its answers.

    `run` may be `async`. Its request is the bare value when the tool takes one argument, and otherwise a dict of them.
    """
    # A shared helper may make this call, so the handler is the nearest module that is loading.
    frame = sys._getframe(1)
    while frame.f_code.co_name != "<module>" and frame.f_back:
        frame = frame.f_back
    module = frame.f_globals["__name__"]
    if module == "__main__":
        Session(Handler(tool, run), frame.f_code.co_filename).serve()
    else:
        imported_handlers[module] = Handler(tool, run)


class Session:
    def __init__(self, handler: Handler, file: str) -> None:
        self._handler = handler
        self._file = file
        self._marker = os.environ.get("TOUBA_FRAME_MARKER")
        """Absent when someone runs the handler by hand."""
        self._cancelled: threading.Event | None = None
        # The descriptors are duplicated, so that a child or a library that uses stdio cannot take a message.
        self._requests = os.fdopen(os.dup(0), "rb")
        self._responses = os.dup(1)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)

    def serve(self) -> None:
        """Answers one request, or under `keep_alive` all of them in turn."""
        touba = os.environ.get("TOUBA_PARENT_PID")
        # On Windows, os.kill would end the process that it asks about.
        if touba and os.name == "posix":
            threading.Thread(target=end_with_touba, args=(int(touba), os.getppid()), daemon=True).start()
        signal.signal(signal.SIGTERM, self._on_terminate)
        # Buffering would lose the last output of a call that is killed.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(line_buffering=True)
        self._send(READY)
        for line in self._requests:
            if not line.strip():
                continue
            response = self._answer(line)
            # What the handler printed is logged with its own call only if it leaves before the response.
            for stream in (sys.stdout, sys.stderr):
                if not stream.closed:
                    stream.flush()
            self._send(RESPONSE, response)
            if os.environ.get("TOUBA_KEEP_ALIVE") != "1":
                return

    def _answer(self, line: bytes) -> bytes:
        secrets: dict[str, str] = {}
        self._cancelled = None
        try:
            request = parse_request(line)
            secrets = {handle: os.environ[handle] for handle in request["secret_handles"] if os.environ.get(handle)}
            result = self._handler.invoke(request["tool_ref"], Context(request, secrets, self._cancellation))
            return encode_response({"ok": True, "value": result.value}, result.effect_receipt)
        except Exception as error:
            if os.environ.get("TOUBA_HANDLER_LOGS"):
                sys.excepthook(type(error), error, error.__traceback__)
            failure = error if isinstance(error, ToubaHandlerError) else self._report_fault(error)
            return encode_response(public_failure(failure, secrets.values()), failure.effect_receipt)

    def _report_fault(self, error: Exception) -> ToubaHandlerError:
        fault = describe_fault(error, self._file)
        self._send(FAULT, to_json(fault))
        return ToubaHandlerError("UnhandledHandlerError", f"the handler threw {fault['error_class']}")

    def _cancellation(self) -> threading.Event:
        if self._cancelled is None:
            self._cancelled = threading.Event()
        return self._cancelled

    def _on_terminate(self, number: int, _frame: object) -> None:
        """A call that watches `cancelled` may clean up until it is killed. Any other call ends now."""
        if self._cancelled is None:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        else:
            # This interrupts the main thread, which may hold the event's lock.
            threading.Thread(target=self._cancelled.set).start()

    def _send(self, kind: bytes, text: bytes = b"") -> None:
        if self._marker is None:
            if kind == RESPONSE:
                self._write(text + b"\n")
            return
        for start in range(0, max(len(text), 1), PART_BYTES):
            end = start + PART_BYTES
            # The leading newline ends any line that other output left unfinished.
            self._write(b"\n" + self._marker.encode() + (PART if end < len(text) else kind) + text[start:end] + b"\n")

    def _write(self, unwritten: bytes) -> None:
        while unwritten:
            unwritten = unwritten[os.write(self._responses, unwritten) :]


def parse_request(line: bytes) -> dict[str, Any]:
    request = json.loads(line)
    if isinstance(request, dict) and (request.get("protocol"), request.get("operation")) == (PROTOCOL, "invoke"):
        return request
    raise ToubaHandlerError("HandlerProtocolMismatch", f"this handler answers only {PROTOCOL} requests")


def encode_response(response: dict[str, Any], receipt: object) -> bytes:
    return to_json(response if receipt is None else {**response, "effect_receipt": receipt})


def end_with_touba(touba: int, parent: int) -> None:
    """Ends this process and its children when Touba is gone, even if it was killed and could not do so itself."""
    try:
        while os.getppid() == parent:
            os.kill(touba, 0)
            time.sleep(WATCH_INTERVAL_SECONDS)
    except ProcessLookupError:
        pass
    # Pid 0 means the whole process group.
    os.kill(0, signal.SIGKILL)
