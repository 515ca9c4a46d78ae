"""What a handler receives, returns and raises."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, Literal, TypedDict, TypeVar, Union

if TYPE_CHECKING:
    from threading import Event

Request = TypeVar("Request")
Result = TypeVar("Result")
Value = TypeVar("Value")

Json = Union[None, bool, int, float, str, Sequence["Json"], Mapping[str, "Json"]]
"""Any JSON value."""


class Absent(TypedDict):
    present: Literal[False]


if TYPE_CHECKING:
    import typing_extensions

    class Present(typing_extensions.TypedDict, Generic[Value]):
        present: Literal[True]
        value: Value
else:
    # Before Python 3.11 a TypedDict cannot be generic, and only a checker needs it to be one.
    class Present(Generic[Value]):
        pass


Optional = Union[Absent, Present[Value]]
"""An Optional as a handler receives it. A result may hold None or the bare value instead."""


class Parameter(TypedDict):
    name: str
    type_ref: str


class Limits(TypedDict):
    timeout_ms: int
    max_payload_bytes: int


class ExecutionContext(TypedDict):
    run_id: str
    caller_ref: str | None
    agent_ref: str | None
    agent_invocation_id: str | None


class Effect(TypedDict):
    """Names one external write. `effect_id` is the same on every attempt, so it serves as an idempotency key."""

    effect_id: str
    attempt_index: int
    request_digest: str


Outcome = Literal["applied", "not_applied", "unknown"]


class _Receipt(TypedDict):
    effect_id: str
    request_digest: str
    outcome: Outcome


class EffectReceipt(_Receipt, total=False):
    """What a handler knows of its effect. `receipt_ref` is the other system's name for it, such as a payment id."""

    receipt_ref: str


class Tool(Generic[Request, Result]):
    """What a handler expects of its tool. `touba prepare` generates one for each tool."""

    def __init__(
        self,
        *,
        tool_ref: str,
        input_signature: Sequence[Parameter],
        output_type: str | None = None,
        required_grants: Sequence[str] = (),
        required_secret_handles: Sequence[str] = (),
    ) -> None:
        self.tool_ref = tool_ref
        self.input_signature = input_signature
        self.output_type = output_type
        self.required_grants = required_grants
        self.required_secret_handles = required_secret_handles


class ToolResult(Generic[Result]):
    """A value together with the receipt of the effect that produced it."""

    def __init__(self, value: Result, *, effect_receipt: EffectReceipt | None = None) -> None:
        self.value = value
        self.effect_receipt = effect_receipt


class ToubaHandlerError(Exception):
    """The only error whose message reaches the caller. Secrets in it are masked, and a long one is truncated.

    For an external write, give it a receipt: without one, Touba cannot tell whether the call had its effect.
    """

    def __init__(self, code: str, message: str | None = None, *, effect_receipt: EffectReceipt | None = None) -> None:
        self.code = code
        self.message = code if message is None else message
        self.effect_receipt = effect_receipt
        super().__init__(self.message)


class Context:
    """What a handler knows of one call, beyond its request."""

    def __init__(self, request: Mapping[str, Any], secrets: Mapping[str, str], cancelled: Callable[[], Event]) -> None:
        self.env: dict[str, str] = dict(secrets)
        """The values of the secrets that the tool declares, by handle."""
        self.arguments: dict[str, Any] = request["arguments"]
        self.grants: list[str] = request["grants"]
        self.secret_handles: list[str] = request["secret_handles"]
        self.limits: Limits = request["limits"]
        self.execution_context: ExecutionContext = request["execution_context"]
        self.effect: Effect | None = request.get("effect")
        """Present when the binding's effect contract is `external_write`."""
        self._cancelled = cancelled

    @property
    def cancelled(self) -> Event:
        """Set when the call times out or is cancelled, a moment before the process is killed."""
        return self._cancelled()

    def create_effect_receipt(self, outcome: Outcome, receipt_ref: str | None = None) -> EffectReceipt:
        """States what became of `effect`. Return it in a `ToolResult`, or raise it in a `ToubaHandlerError`."""
        if self.effect is None:
            message = 'a receipt needs an effect_contract of kind "external_write" in the binding'
            raise ToubaHandlerError("HandlerEffectMissing", message)
        receipt: EffectReceipt = {
            "effect_id": self.effect["effect_id"],
            "request_digest": self.effect["request_digest"],
            "outcome": outcome,
        }
        if receipt_ref is not None:
            receipt["receipt_ref"] = receipt_ref
        return receipt


Run = Callable[[Request, Context], Union[Result, ToolResult[Result], Awaitable[Union[Result, ToolResult[Result]]]]]
