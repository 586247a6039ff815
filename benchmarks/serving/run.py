"""Measures `bbtf serve` on loopback, and prints the table of docs/serving.md. The model's columns must be numeric."""

import argparse
import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import load
import numpy as np
import psutil
import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse

from bbtf.runs.export import export
from bbtf.serving.models.saved_model import SavedModel

HERE = Path(__file__).resolve().parent
PARTS = ("rate", "latency", "swaps")
SWAPS = 10


def report(measure: str, value: str, target: str = "") -> None:
    print(f"| {measure} | {value} | {target} |", flush=True)


def launch(cleanup: ExitStack, *command: object) -> subprocess.Popen[str]:
    """In a process group of its own, since LitServe starts workers."""
    process = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, start_new_session=True
    )

    def end() -> None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    cleanup.callback(end)
    return process


def address_of(process: subprocess.Popen[str]) -> str:
    assert process.stdout
    if not (line := process.stdout.readline()):
        sys.exit(f"This did not start: {process.args!r}")
    return line.split()[-1]


def start_litserve(cleanup: ExitStack, python: str, path: Path, x: np.ndarray) -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = launch(cleanup, python, HERE / "litserve_peer.py", path, port)
    for _ in range(120):
        with suppress(OSError):
            asyncio.run(load.litserve_rate(f"127.0.0.1:{port}", x, 1))
            return f"127.0.0.1:{port}"
        time.sleep(0.5)
    sys.exit(f"This did not start: {process.args!r}")


def serialize(x: np.ndarray) -> bytes:
    inputs = {"features": tf.make_tensor_proto(x)}
    return PredictRequest(model_spec={"name": "default"}, inputs=inputs).SerializeToString()


def measure_rates(addresses: dict[str, str], x: np.ndarray, path: Path, peer_python: str | None) -> None:
    requests = [serialize(row[None]) for row in x]
    with ExitStack() as cleanup:
        plain = address_of(launch(cleanup, sys.executable, HERE / "baselines.py", "plain", path))
        loads = {
            "bbtf": partial(load.grpc_rate, addresses["bbtf"], requests, 5000),
            "echo": partial(load.grpc_rate, addresses["echo"], requests, 5000),
            "plain": partial(load.grpc_rate, plain, requests, 1500),
        }
        if peer_python:
            loads["litserve"] = partial(load.litserve_rate, start_litserve(cleanup, peer_python, path, x), x, 1500)
        rounds = [[asyncio.run(run()) for run in loads.values()] for _ in range(6)]
    rates = dict(zip(loads, np.median(rounds[1:], axis=0), strict=True))
    ours = rates["bbtf"]
    report("32 one-row callers", f"{ours:,.0f} requests/s")
    report("... against a plain gRPC server", f"{ours / rates['plain']:.2f}× its {rates['plain']:,.0f}/s", "≥ 2×")
    if peer_python:
        report("... against LitServe", f"{ours / rates['litserve']:.2f}× its {rates['litserve']:,.0f}/s", "≥ 2×")
    report("... against a gRPC echo", f"{ours / rates['echo']:.0%} of its {rates['echo']:,.0f}/s")


def measure_latency(addresses: dict[str, str], x: np.ndarray, direct: Callable[..., object], count: int) -> None:
    calls = {name: load.lone_caller(address, serialize(x)) for name, address in addresses.items()}
    times = load.latencies({**calls, "model": partial(direct, {"features": x})}, rounds=10, count=count)
    ms = {name: np.median(values) for name, values in times.items()}
    p99 = np.percentile(times["bbtf"], 99)
    report(f"One caller, {len(x):,} row{'s' * (len(x) > 1)}", f"median {ms['bbtf']:.2f} ms, p99 {p99:.2f} ms")
    for name, words, target in (("echo", "an echo", "≤ 1.3×"), ("sink", "an echo with an empty reply", "")):
        if name == "echo" or len(x) > 1:
            ratio = ms["bbtf"] / (ms[name] + ms["model"])
            value = f"{ratio:.2f}× their {ms[name]:.2f} + {ms['model']:.2f} ms"
            report(f"... against {words} plus a direct call", value, target)


def measure_swaps(address: str, pid: int, x: np.ndarray, expected: np.ndarray, base: Path, count: int) -> None:
    """Publishes a version after each eleventh of the requests. Any row's answer would be wrong for another row."""
    tolerance = 1e-4
    distances = np.abs(expected[:, None] - expected).max(axis=2)
    distinct = ~np.tril(distances < 10 * tolerance, -1).any(axis=1)
    x, expected = x[distinct], expected[distinct]
    assert len(x) > load.CALLERS, "the model gives too few different answers to show a mix-up"
    step, faults, versions, memory = count // (SWAPS + 1), {"failed": 0, "wrong": 0}, set(), []
    for version in range(2, SWAPS + 2):
        shutil.copytree(base / "1", base / f"next-{version}")

    def check(number: int, data: bytes | None) -> None:
        if number % step == step - 1:
            memory.append(psutil.Process(pid).memory_info().rss / 2**20)
            if len(memory) <= SWAPS:
                (base / f"next-{len(memory) + 1}").rename(base / str(len(memory) + 1))
        if data is None:
            faults["failed"] += 1
            return
        reply = PredictResponse.FromString(data)
        versions.add(reply.model_spec.version.value)
        error = np.abs(expected[number % len(x)] - reply.outputs["probabilities"].float_val).max()
        faults["wrong"] += not error < tolerance

    asyncio.run(load.grpc_rate(address, [serialize(row[None]) for row in x], count, check))
    measure = f"{count:,} requests across {len(versions) - 1} version swaps"
    report(measure, f"{faults['failed']} failed, {faults['wrong']} wrong", "none")
    report("... MiB resident before, and after each swap", ", ".join(f"{value:.0f}" for value in memory), "flat")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a run folder")
    parser.add_argument(
        "--litserve", metavar="PYTHON", help="the Python of an environment with litserve and tensorflow"
    )
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--swap-requests", type=int, default=100_000)
    args, server_flags = parser.parse_known_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are ended too.

    with ExitStack() as cleanup:
        base = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        path = export(args.run, base)
        flags = [f"--model_base_path={base}", "--port=0", "--file_system_poll_wait_seconds=0.25", *server_flags]
        servers = {"bbtf": launch(cleanup, sys.executable, "-m", "bbtf", "serve", *flags)}
        servers |= {kind: launch(cleanup, sys.executable, HERE / "baselines.py", kind) for kind in ("echo", "sink")}
        addresses = {name: address_of(process) for name, process in servers.items()}

        # The direct call is the quickest that we know: a graph-mode callable, as in the server.
        model = SavedModel(str(path), inter_op_parallelism_threads=-1)
        direct = partial(model.run, model.signatures["serving_default"], ("label", "probabilities"))
        features = model.meta_graph.signature_def["serving_default"].inputs["features"]
        shape = [dim.size for dim in features.tensor_shape.dim[1:]]
        x = np.random.default_rng(0).normal(size=(1024, *shape)).astype(np.float32)

        print("| Measure | Result | Target |\n| --- | --- | --- |")
        if "rate" in args.only:
            measure_rates(addresses, x[:256], path, args.litserve)
        if "latency" in args.only:
            measure_latency(addresses, x[:1], direct, count=300)
            measure_latency(addresses, x, direct, count=10)
        if "swaps" in args.only:
            expected = direct({"features": x[:256]})["probabilities"]
            measure_swaps(addresses["bbtf"], servers["bbtf"].pid, x[:256], expected, base, args.swap_requests)


if __name__ == "__main__":
    main()
