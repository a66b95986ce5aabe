"""A server's life: open the probes, load, serve, drain."""

import argparse
import asyncio
import logging
import os
import signal
import sys
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from wordferry.base.errors import WordferryError
from wordferry.base.heap import collect_seldom, keep_trimmed
from wordferry.serve.call_log import log_call, log_failed_call
from wordferry.serve.fronts import Fronts
from wordferry.serve.greeting import greeting
from wordferry.serve.grpc.health import Health, serving_probes
from wordferry.serve.hosting import hosting
from wordferry.serve.ports import Port
from wordferry.serve.watcher import Watcher
from wordferry.service.calls import Recorder
from wordferry.service.config import Config
from wordferry.service.loading import Loader
from wordferry.service.service import Service
from wordferry.service.stores import Stores

if TYPE_CHECKING:
    from wordferry.serve.metrics import Metrics

logger = logging.getLogger(__name__)


async def run_server(args: argparse.Namespace, config: Config) -> int:
    fronts, stores = Fronts(args), Stores(config)
    loader = Loader(config)
    watcher = Watcher(args.model_list, loader) if args.model_list else None
    health = Health()
    stop = _on_signal(lambda: None if health.catalog else loader.abandoned.set())
    keep_trimmed()
    collect_seldom()
    async with AsyncExitStack() as stack:
        stack.callback(loader.close)
        if args.health_port is not None:
            port = Port(args.host, args.health_port, "--health-port")
            address = await stack.enter_async_context(serving_probes(health, port))
            logger.info("Health probes on %s.", address)
        metrics = _metrics(args, health, stack)
        recorders = _recorders(args, metrics, stack)
        try:
            found = await asyncio.to_thread(
                watcher.find if watcher else partial(loader.find, args.models)
            )
            load = watcher.first_catalog if watcher else partial(loader.catalog, found)
            service = await stack.enter_async_context(
                hosting(config, loader, found, load, recorders, stores)
            )
        except WordferryError:
            if stop.is_set():
                return 0
            raise
        catalog = service.catalog
        if stop.is_set():
            return 0
        last = await stack.enter_async_context(AsyncExitStack())  # unwinds after the drain
        address, url = await stack.enter_async_context(fronts.serving(service, health))
        if metrics:
            metrics.catalog = catalog
            if not isinstance(service, Service):
                metrics.refresh = partial(_from_thread, service.refresh, asyncio.get_running_loop())
            metrics.watch(catalog.current)
        if url:
            logger.info("HTTP and the page are at %s/", url)
        logger.info("%s", greeting(catalog.current, address, args))
        if watcher:
            tell = metrics.record_reload if metrics else lambda _: None
            watching = asyncio.create_task(watcher.watch(catalog, tell))
            last.push_async_callback(asyncio.wait, [watching])
        last.callback(loader.abandoned.set)  # calls that drain may still need a model loaded
        await stop.wait()
        health.draining = True
        logger.info("Stopping once the calls in flight have finished.")
        await asyncio.sleep(args.drain_delay)  # until the mesh has heard that it is not ready
    return 0


def _from_thread(
    work: Callable[[], Coroutine[Any, Any, None]], loop: asyncio.AbstractEventLoop
) -> None:
    with suppress(RuntimeError, TimeoutError, CancelledError):  # the loop is busy, or has stopped
        asyncio.run_coroutine_threadsafe(work(), loop).result(1)


def _on_signal(abandon_loading: Callable[[], None]) -> asyncio.Event:
    stop = asyncio.Event()

    def handle(number: int) -> None:
        if stop.is_set() and number == signal.SIGINT:  # a second Ctrl-C does not wait
            os._exit(128 + number)
        stop.set()
        abandon_loading()

    # asyncio learns of a signal through a socket, and loses it if a burst of updates has filled
    # that. So the socket only wakes the loop, and Python's own handler brings the signal.
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        if sys.platform != "win32":  # whose loop has the socket already
            loop.add_signal_handler(number, lambda: None)
        signal.signal(number, lambda got, _: loop.call_soon_threadsafe(handle, got))
        if sys.platform != "win32":
            signal.siginterrupt(number, False)
    signal.set_wakeup_fd(signal.set_wakeup_fd(-1), warn_on_full_buffer=False)
    return stop


def _metrics(args: argparse.Namespace, health: Health, stack: AsyncExitStack) -> "Metrics | None":
    if args.metrics_port is None:
        return None
    from wordferry.serve.metrics import Metrics

    metrics = Metrics(lambda: health.statuses()["readiness"])
    port = Port(args.host, args.metrics_port, "--metrics-port")
    logger.info("Metrics on http://%s/metrics.", stack.enter_context(metrics.serving(port)))
    return metrics


def _recorders(
    args: argparse.Namespace, metrics: "Metrics | None", stack: AsyncExitStack
) -> list[Recorder]:
    recorders: list[Recorder] = [metrics.record_call] if metrics else []
    if _wants_traces():
        from wordferry.serve.tracing import tracing

        recorders.append(stack.enter_context(tracing()))  # before the log, which has its id
    logged = args.log_calls or ("all" if args.log_format == "json" else "none")
    if logged != "none":
        recorders.append(log_call if logged == "all" else log_failed_call)
    return recorders


def _wants_traces() -> bool:
    def exporter(setting: str) -> str:
        names = (f"OTEL_EXPORTER_OTLP_TRACES_{setting}", f"OTEL_EXPORTER_OTLP_{setting}")
        return next(filter(None, map(os.environ.get, names)), "")

    disabled = os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true"
    if disabled or os.environ.get("OTEL_TRACES_EXPORTER") == "none" or not exporter("ENDPOINT"):
        return False
    if (protocol := exporter("PROTOCOL") or "grpc") != "grpc":
        logger.warning("No traces are sent: the OTLP protocol is %s, and must be grpc.", protocol)
    return protocol == "grpc"
