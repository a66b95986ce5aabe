"""Opens the channel to each replica, for both clients."""

from collections.abc import Mapping, Sequence
from functools import partial
from types import ModuleType
from typing import Any

from wordferry.v1 import alignment_pb2_grpc, model_pb2_grpc, tm_pb2_grpc, translation_pb2_grpc
from wordferry_client._replicas import Replicas, RetryPolicy
from wordferry_client._tls import Tls, credentials

DEFAULT_ADDRESS = "localhost:50051"

_OPTIONS: Mapping[str, int | str] = {
    "grpc.max_receive_message_length": -1,  # a large n-best batch passes 4 MiB
    "grpc.lb_policy_name": "round_robin",  # over all the addresses of one name
    # By default, a replica that has restarted could go unnoticed for two minutes.
    "grpc.initial_reconnect_backoff_ms": 200,
    "grpc.max_reconnect_backoff_ms": 2000,
    # A replica that hangs keeps its connections open, and its kernel even accepts new ones. Pings
    # and a limit on connecting fail its calls, which then move on. Servers allow one in 5 s.
    "grpc.keepalive_time_ms": 6000,
    "grpc.keepalive_timeout_ms": 9000,
    "grpc.http2.ping_timeout_ms": 9000,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.min_reconnect_backoff_ms": 5000,
}
_SCHEMES = ("ipv4:", "ipv6:", "unix:", "unix-abstract:")  # their commas are their own


class Connection:
    """A channel, blocking or asyncio, and its methods by name."""

    def __init__(self, address: str, channel: Any) -> None:
        self.address = address
        self.channel = channel
        self.methods: dict[str, Any] = {
            **vars(translation_pb2_grpc.TranslationServiceStub(channel)),
            **vars(alignment_pb2_grpc.AlignmentServiceStub(channel)),
            **vars(model_pb2_grpc.ModelServiceStub(channel)),
            **vars(tm_pb2_grpc.TmServiceStub(channel)),
        }


class Connected:
    """The constructor that both clients have."""

    _API: ModuleType  # grpc or grpc.aio

    def __init__(
        self,
        address: str | Sequence[str] = DEFAULT_ADDRESS,
        *,
        tls: Tls | None = None,
        api_key: str | None = None,
        retries: int | RetryPolicy = 3,
        metadata: Mapping[str, str] | None = None,
        channel_options: Mapping[str, int | str] | None = None,
    ) -> None:
        if isinstance(address, str):
            address = [address] if address.startswith(_SCHEMES) else address.split(",")
        addresses = [part.strip() for part in address if part.strip()]
        if not addresses:
            raise ValueError("A client needs at least one address, such as localhost:50051.")
        named = (
            {"grpc.ssl_target_name_override": tls.server_name} if tls and tls.server_name else {}
        )
        options = list({**_OPTIONS, **named, **(channel_options or {})}.items())
        opened = self._API.insecure_channel
        if tls is not None:
            opened = partial(self._API.secure_channel, credentials=credentials(tls))
        connections = [Connection(each, opened(each, options=options)) for each in addresses]
        self._replicas = Replicas(connections, retries)
        self._headers = tuple(headers(metadata, api_key).items())


def headers(metadata: Mapping[str, str] | None, api_key: str | None) -> dict[str, str]:
    if api_key and not (api_key.isascii() and api_key.isprintable()):
        raise ValueError("An API key has only printable ASCII characters.")
    keyed = {"authorization": f"Bearer {api_key}"} if api_key else {}
    return {name.lower(): value for name, value in (metadata or {}).items()} | keyed
