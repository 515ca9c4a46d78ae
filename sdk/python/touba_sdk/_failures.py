"""What Touba is told of a failure."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any

from ._types import ToubaHandlerError

MAX_CODE_LENGTH = 64
MAX_MESSAGE_LENGTH = 1000


def public_failure(error: ToubaHandlerError, secrets: Iterable[str]) -> dict[str, Any]:
    """Secrets are masked first, so that the cut cannot leave half of one."""
    from urllib.parse import quote

    encodings = [each for value in secrets for each in (value, quote(value, safe=""), json.dumps(value)[1:-1])]

    def shown(text: str, max_length: int) -> str:
        for secret in sorted(encodings, key=len, reverse=True):
            text = text.replace(secret, "[redacted-secret]")
        if len(text) <= max_length or not encodings:
            return text[:max_length]
        # Touba masks other encodings too, but only whole ones, so the word that the cut would split is dropped.
        return re.sub(r'[\s",]?[^\s",]*\Z', "", text[: max_length + 1])

    code, message = shown(str(error.code), MAX_CODE_LENGTH), shown(str(error.message), MAX_MESSAGE_LENGTH)
    return {"ok": False, "error": {"code": code, "message": message}}


def describe_fault(error: BaseException, handler_file: str | None) -> dict[str, Any]:
    """The parts of an exception that are safe to report. Its message and traceback can quote a secret."""
    import errno
    import traceback

    name = type(error).__name__
    fault: dict[str, Any] = {"error_class": name if re.fullmatch(r"\w{1,64}", name, re.ASCII) else "Exception"}
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.filename == handler_file:
            # Python counts columns from 0, and knows them since 3.11.
            fault.update(line=frame.lineno, column=(getattr(frame, "colno", None) or 0) + 1)
    if isinstance(error, ModuleNotFoundError):
        fault["import_missing"] = True
    # A library wraps the system's error in its own, as urllib does.
    for cause in (error, error.__cause__, error.__context__):
        if isinstance(cause, OSError) and isinstance(cause.errno, int):
            # Only a failed DNS lookup has a negative errno.
            fault["errno"] = "ENOTFOUND" if cause.errno < 0 else errno.errorcode.get(cause.errno, "EIO")
            if isinstance(cause.filename, str):
                fault["path"] = cause.filename
            break
    return fault
