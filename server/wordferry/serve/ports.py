"""Opens the server's ports, and says why if one cannot be opened."""

import errno
import socket
from dataclasses import dataclass

import grpc

from wordferry.base.errors import SetupError

EXCLUSIVE = ("grpc.so_reuseport", 0)  # by default, a second server would share a used port


@dataclass(frozen=True, slots=True)
class Port:
    host: str
    number: int  # 0 picks a free one
    flag: str = "--port"

    def address(self, number: int) -> str:
        host = self.host.strip("[]")
        return f"[{host}]:{number}" if ":" in host else f"{host}:{number}"

    def check(self) -> None:
        """Fails now, with the cause, if the server could not listen there."""
        try:
            found = socket.getaddrinfo(self.host.strip("[]"), self.number, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            raise SetupError(f"Cannot resolve the host {self.host!r}: {error}.") from None
        failures = []
        for family, *_, address in found:
            try:
                socket.create_server(address[:2], family=family).close()
            except OSError as error:
                # gRPC would settle for a name's other addresses, and split its callers.
                if error.errno == errno.EADDRINUSE:
                    raise SetupError(
                        f"Port {self.number} on {self.host} is already in use. Stop what listens "
                        f"there, or choose another with {self.flag}."
                    ) from None
                failures.append(error.strerror)
        if len(failures) == len(found):
            raise SetupError(f"Cannot listen on {self.address(self.number)}: {failures[0]}.")

    def bind(self, server: grpc.aio.Server, credentials: grpc.ServerCredentials | None) -> str:
        """Returns the address."""
        self.check()
        wanted = self.address(self.number)
        try:
            if credentials is None:
                return self.address(server.add_insecure_port(wanted))
            return self.address(server.add_secure_port(wanted, credentials))
        except RuntimeError:
            raise SetupError(f"Cannot listen on {wanted}.") from None
