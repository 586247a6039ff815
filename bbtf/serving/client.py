"""Predictions from a bbtf model on `bbtf serve` or TF Serving. Doesn't import TensorFlow."""

import json
import os
import random
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit

import grpc
import numpy as np
from grpc import StatusCode

from bbtf import FORMAT_VERSION
from bbtf.data import Schema, read_rows
from bbtf.errors import InputError
from bbtf.serving.predictor import Predictor
from bbtf.serving.protocol import messages, tensors
from bbtf.serving.protocol.tensors import Tensors

REQUEST_BYTES = 3 * 2**20
"""Under the 4 MiB that gRPC servers and proxies take by default."""
REPLY_BYTES = 2**28
RETRIED = (StatusCode.UNAVAILABLE, StatusCode.CANCELLED)
"""A server that is busy, away, or stopping just as the request arrives."""

Pem = str | os.PathLike[str] | None


@dataclass(frozen=True)
class _Description:
    schema: Schema
    classes: tuple[str, ...]
    version: int = field(compare=False)


class ModelChangedError(ConnectionError):
    """A version with other columns or classes took over in the middle of a job."""


class Client(Predictor, AbstractContextManager):
    """Safe to share between threads. Bad input raises InputError, and every other failure an OSError.

    Args:
        address: HOST:PORT.
        name: The model's name on the server.
        version: Ask this version, instead of the newest.
        label: Ask the version that has this label.
        timeout: Seconds for each request, with its retries.
        retries: How often to repeat a request that got UNAVAILABLE or CANCELLED. No other failure is retried.
        batch_rows: The most rows in a request. The default fits TF Serving's default batch.
        tls: Encrypt, and trust the system's authorities. Any of the next three turns it on too.
        ca: A PEM file of the authorities to trust instead.
        cert: A PEM file of the client's certificate.
        key: A PEM file of that certificate's key.
    """

    def __init__(
        self,
        address: str,
        name: str = "default",
        *,
        version: int | None = None,
        label: str | None = None,
        timeout: float = 30,
        retries: int = 4,
        batch_rows: int = 512,
        tls: bool = False,
        ca: Pem = None,
        cert: Pem = None,
        key: Pem = None,
    ) -> None:
        if version is not None and label is not None:
            raise InputError("give a version or a label, not both")
        if version is not None and not 0 <= version < 2**63:
            raise InputError(f"there can be no version {version}")
        if not 0 < timeout < 1e9 or retries < 0 or batch_rows < 1:
            raise InputError(f"out of range: one of {timeout=}, {retries=} and {batch_rows=}")
        if bool(cert) != bool(key):
            raise InputError("a client certificate needs both cert and key")
        self.address, self.name = address, name
        self._spec = {"name": name, "version": None if version is None else {"value": version}, "version_label": label}
        self._timeout, self._retries, self.batch_rows = timeout, retries, batch_rows
        self._known: _Description | None = None
        options = [("grpc.max_receive_message_length", REPLY_BYTES), ("grpc.initial_reconnect_backoff_ms", 100)]
        if tls or ca or cert:
            pems = [Path(path).read_bytes() if path else None for path in (ca, key, cert)]
            self._channel = grpc.secure_channel(address, grpc.ssl_channel_credentials(*pems), options)
        else:
            self._channel = grpc.insecure_channel(address, options)
        self._predict = self._channel.unary_unary(
            "/tensorflow.serving.PredictionService/Predict",
            messages.PredictRequest.SerializeToString,
            messages.PredictResponse.FromString,
        )

    @classmethod
    def from_url(cls, url: str) -> Self:
        """`grpc://HOST:PORT/NAME`, or `grpcs://` for TLS. A query may set version, label, timeout, ca, cert and key."""
        readers: dict[str, Any] = {"version": int, "label": str, "timeout": float, "ca": str, "cert": str, "key": str}
        try:
            parts = urlsplit(url)
            name = unquote(parts.path.strip("/"))
            settings = {key: readers[key](value) for key, value in parse_qsl(parts.query, keep_blank_values=True)}
            if parts.scheme not in ("grpc", "grpcs") or not parts.hostname or not parts.port or not name:
                raise ValueError
        except (ValueError, KeyError):
            raise InputError(f"{url!r} is not grpc[s]://HOST:PORT/NAME, with a query of {', '.join(readers)}") from None
        return cls(parts.netloc, name, tls=parts.scheme == "grpcs", **settings)

    @property
    def schema(self) -> Schema:  # type: ignore[override]
        return (self._known or self._describe()).schema

    @property
    def classes(self) -> tuple[str, ...]:  # type: ignore[override]
        return (self._known or self._describe()).classes

    def predict(self, x: Any) -> np.ndarray:
        """The label, as text, of each row of an array, a frame or a file."""
        return np.array([label.decode() for label in self._read_and_ask(x, "label")], dtype=str)

    def predict_proba(self, x: Any) -> np.ndarray:
        return self._read_and_ask(x, "probabilities")

    def close(self) -> None:
        self._channel.close()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _read_and_ask(self, x: Any, name: str) -> np.ndarray:
        """If a new version has other columns or classes, the rows are read again for it."""
        known = self._known or self._describe()
        try:
            parts = [self.outputs(rows, name)[name] for rows in read_rows(x, known.schema)]
            if self._known == known:  # Another thread may have met a new version.
                return np.concatenate(parts)
        except (InputError, ModelChangedError):
            if self._describe() == known:
                raise
        return self._read_and_ask(x, name)

    def _run(self, signature: str, inputs: Tensors, names: Sequence[str]) -> Tensors:
        rows, size = len(next(iter(inputs.values()))), sum(map(tensors.size_of, inputs.values()))
        if rows > 1 and size > REQUEST_BYTES:
            halves = tensors.rows_of(inputs, 0, rows // 2), tensors.rows_of(inputs, rows // 2, rows)
            return tensors.join([self._run(signature, half, names) for half in halves])
        known = self._known or self._describe()
        outputs, version = self._send(signature, inputs, names)
        if version != known.version and self._describe() != known:
            raise ModelChangedError(f"model {self.name!r} at {self.address} changed its columns or classes")
        return outputs

    def _describe(self) -> _Description:
        values, version = self._send("describe", {"request": np.array([""], object)}, ["description"])
        try:
            stored = json.loads(values["description"][0])
            if stored["format_version"] > FORMAT_VERSION:
                raise ValueError("it was made by a newer bbtf")
            self._known = known = _Description(Schema.from_json(stored["schema"]), tuple(stored["classes"]), version)
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"can't read the description of model {self.name!r}: {error}") from None
        return known

    def _send(self, signature: str, inputs: Tensors, names: Sequence[str]) -> tuple[Tensors, int]:
        """Gives the outputs, and the version that answered."""
        request = messages.PredictRequest(model_spec={**self._spec, "signature_name": signature}, output_filter=names)
        for key, array in inputs.items():
            if array.dtype.hasobject:
                cells = [cell.encode(errors="replace") if isinstance(cell, str) else cell for cell in array]
                array = np.array(cells, object)
            tensors.encode(array, request.inputs.add(key=key).value, as_content=True)
        deadline, attempt = time.monotonic() + self._timeout, 0
        while True:
            try:
                reply = self._predict(request, timeout=deadline - time.monotonic())
                outputs = {entry.key: tensors.decode(entry.value) for entry in reply.outputs}
                return outputs, reply.model_spec.version.value
            except grpc.RpcError as error:
                pause = min(0.1 * 2**attempt, 2) * random.uniform(0.75, 1.25)
                may_retry = attempt < self._retries and time.monotonic() + pause < deadline
                if error.code() not in RETRIED or not may_retry:
                    raise self._explain(error, signature) from None
            time.sleep(pause)
            attempt += 1

    def _explain(self, error: Any, signature: str) -> Exception:
        code, where = error.code(), f"model {self.name!r} at {self.address}"
        details = "".join(filter(str.isprintable, (error.details() or "").partition("\n")[0]))
        if code == StatusCode.FAILED_PRECONDITION and signature == "describe":
            return InputError(f"{where} was not exported by bbtf: {details}")
        if code in (StatusCode.INVALID_ARGUMENT, StatusCode.NOT_FOUND, StatusCode.FAILED_PRECONDITION):
            return InputError(f"{where}: {details}")
        if code == StatusCode.DEADLINE_EXCEEDED:
            return TimeoutError(f"{where} did not answer within {self._timeout:g} seconds")
        return ConnectionError(f"{where}: {code.name}: {details}")
