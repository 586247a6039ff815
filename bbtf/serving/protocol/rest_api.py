"""TF Serving's REST API, on aiohttp. The event loop only moves bytes: parsing and inference run on threads."""

import asyncio
import gzip
import io
import json
import math
import re
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import unquote

from aiohttp import web
from aiohttp.http import HttpProcessingError
from google.protobuf import json_format
from grpc import StatusCode
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from tensorflow_serving.apis.classification_pb2 import ClassificationRequest
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.model_pb2 import ModelSpec

from bbtf.serving.protocol import rest_json
from bbtf.serving.service import Service
from bbtf.serving.status import ServingError, cannot_listen, invalid, too_late

_PATH = re.compile(
    r"/v1/models/(?P<name>[^/:]+)(/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
    r"(?P<action>|/metadata|:predict|:classify|:regress)"
)
_APIS = {
    ("GET", ""): "GetModelStatus",
    ("GET", "/metadata"): "GetModelMetadata",
    ("POST", ":predict"): "Predict",
    ("POST", ":classify"): "Classify",
    ("POST", ":regress"): "Regress",
}
_HTTP_CODES = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.OUT_OF_RANGE: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.ALREADY_EXISTS: 409,
    StatusCode.ABORTED: 409,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.CANCELLED: 499,
    StatusCode.UNIMPLEMENTED: 501,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}
_CORS = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Methods": "POST, GET",
    "Access-Control-Allow-Headers": "Content-Type",
}


class RestApi:
    """Answers for `service`, from `start` to `stop`."""

    def __init__(self, service: Service) -> None:
        self._service, self._options = service, service.options
        self._pool = ThreadPoolExecutor(self._options.grpc_max_threads, "bbtf-rest")
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="bbtf-rest-loop", daemon=True)
        app = web.Application(client_max_size=self._options.max_request_bytes)
        app.router.add_route("*", "/{path:(?s:.*)}", self._handle)
        self._runner = web.AppRunner(
            app, access_log=None, auto_decompress=False, shutdown_timeout=self._options.drain_seconds
        )

    def start(self) -> int:
        """Gives the port."""
        self._thread.start()
        return asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()

    def stop(self) -> None:
        """Returns when the requests in progress have ended."""
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._pool.shutdown(wait=False)

    async def _listen(self) -> int:
        port = max(self._options.rest_api_port, 0)
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, self._options.host, port).start()
        except OSError:
            raise cannot_listen(self._options.address(port)) from None
        return self._runner.addresses[0][1]

    async def _handle(self, request: web.Request) -> web.Response:
        headers = {"X-Content-Type-Options": "nosniff", **(_CORS if self._options.rest_api_enable_cors_support else {})}
        if request.path == self._service.metrics_path:
            headers["Content-Type"] = CONTENT_TYPE_PLAIN_0_0_4
            return web.Response(body=self._service.metrics.render(), headers=headers)
        if request.method == "OPTIONS" and self._options.rest_api_enable_cors_support:
            return web.Response(headers=headers)
        try:
            text, status = await self._answer(request), 200
        except ServingError as error:
            text, status = json.dumps({"error": str(error)}), _HTTP_CODES.get(error.code, 500)
        return web.json_response(text=text, status=status, headers=headers)

    async def _answer(self, request: web.Request) -> str:
        api, spec = _route(request.method, request.rel_url.raw_path)
        seconds = self._options.rest_api_timeout_in_ms / 1000 or None
        deadline = time.monotonic() + (seconds or math.inf)
        # TF Serving labels its REST metrics with the verb of the path, which a GET lacks.
        with self._service.admitted(api.lower() if request.method == "POST" else "", "REST", spec.name):
            try:
                async with asyncio.timeout(seconds):
                    body = await self._read(request)
                    encoding = request.headers.get("Content-Encoding", "identity").lower()
                    return await self._loop.run_in_executor(self._pool, self._call, api, spec, body, encoding, deadline)
            except TimeoutError:
                raise too_late() from None

    async def _read(self, request: web.Request) -> bytes:
        try:
            if (request.content_length or 0) <= self._options.max_request_bytes:
                return await request.read()
        except web.HTTPRequestEntityTooLarge:
            pass
        except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
            raise invalid("the body broke off") from None
        raise invalid(f"the body is larger than --max_request_bytes, {self._options.max_request_bytes:,}")

    def _call(self, api: str, spec: Any, body: bytes, encoding: str, deadline: float) -> str:
        service, limit = self._service, self._options.max_request_bytes
        if api == "GetModelStatus":
            return json.dumps(_as_json(service.answer(api, GetModelStatusRequest(model_spec=spec), deadline)))
        if api == "GetModelMetadata":
            request = GetModelMetadataRequest(model_spec=spec, metadata_field=["signature_def"])
            reply = _as_json(service.answer(api, request, deadline))
            del reply["metadata"]["signature_def"]["@type"]
            return json.dumps(reply)

        servable = service.registry.find(spec)
        document = rest_json.parse(_unpack(body, encoding, limit), limit)
        signature = servable.signature(document["signature_name"])
        if api == "Predict":
            inputs = rest_json.read_inputs(document, servable, signature)
            servable.check_size(rows=max((len(array) for array in inputs.values() if array.ndim), default=0))
            outputs = servable.run(api, signature, inputs, deadline)
            return rest_json.dump(rest_json.write_outputs(outputs, as_rows="instances" in document))

        spec.signature_name = signature.name
        request = ClassificationRequest(model_spec=spec)  # A RegressionRequest has the same fields.
        rest_json.read_examples(document, request.input, servable.is_bbtf)
        return rest_json.dump({"results": rest_json.write_result(service.answer(api, request, deadline).result)})


def _route(method: str, path: str) -> tuple[str, Any]:
    # Some clients escape the colon before the action.
    match = _PATH.fullmatch(re.sub("%3[Aa](?=(predict|classify|regress)$)", ":", path))
    if not match or (method, match["action"]) not in _APIS:
        code = StatusCode.INVALID_ARGUMENT if path.startswith("/v1/") else StatusCode.NOT_FOUND
        raise ServingError(code, f"Malformed request: {method} {path}")
    spec = ModelSpec(name=_unquote(match["name"]))
    if match["version"]:
        spec.version.value = int(match["version"])
    elif match["label"]:
        spec.version_label = _unquote(match["label"])
    return _APIS[method, match["action"]], spec


def _unquote(part: str) -> str:
    return unquote(part.encode(errors="replace"))


def _unpack(body: bytes, encoding: str, limit: int) -> bytes:
    if encoding == "identity":
        return body
    if encoding != "gzip":
        raise invalid(f"Content-Encoding must be gzip, not {encoding!r}")
    try:
        body = gzip.open(io.BytesIO(body)).read(limit + 1)  # noqa: SIM115
    except (OSError, EOFError, zlib.error):
        raise invalid("the body is not gzip, or it broke off") from None
    if len(body) > limit:
        raise invalid(f"the unpacked body is larger than --max_request_bytes, {limit:,}")
    return body


def _as_json(message: Any) -> dict[str, Any]:
    return json_format.MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
