"""A failed request, as a gRPC status. The REST API translates it."""

import time

from grpc import StatusCode

from bbtf.errors import InputError

MAX_MESSAGE_BYTES = 1024
CODES = {code.value[0]: code for code in StatusCode}
"""By number. TensorFlow numbers its errors the same way."""


class ServingError(InputError):
    """A `message` for the caller, and its gRPC `code`. Outside a request it is reported as any bad input is."""

    def __init__(self, code: StatusCode, message: str) -> None:
        # Messages quote the caller's text, and travel in a header of limited size.
        text = message.encode(errors="replace")
        if len(text) > MAX_MESSAGE_BYTES:
            text = text[:MAX_MESSAGE_BYTES] + b"...TRUNCATED"
        super().__init__(text.decode(errors="ignore"))
        self.code = code


def invalid(message: str) -> ServingError:
    return ServingError(StatusCode.INVALID_ARGUMENT, message)


def cannot_listen(address: str, other_reason: str = "") -> InputError:
    return InputError(f"can't listen on {address}: it is in use or not this machine's{other_reason}")


def too_late() -> ServingError:
    return ServingError(StatusCode.DEADLINE_EXCEEDED, "the deadline passed before the model had answered")


def check_deadline(deadline: float) -> None:
    """Deadlines are on the clock of `time.monotonic`."""
    if time.monotonic() >= deadline:
        raise too_late()
