"""The server's certificate, which is read again when its files change."""

import codecs
import logging
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import grpc
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from wordferry.base.errors import InputError

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class TlsFiles:
    cert: Path
    key: Path
    client_ca: Path | None  # with it, clients must show a certificate that it has signed

    def read(self) -> list[bytes]:
        try:
            paths = filter(None, (self.cert, self.key, self.client_ca))
            return [path.read_bytes().removeprefix(codecs.BOM_UTF8) for path in paths]
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None

    def check(self) -> None:
        """gRPC would start with a bad file, and then fail every handshake."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        for path in filter(None, (self.cert, self.client_ca)):
            try:
                context.load_verify_locations(path)
            except OSError:
                raise InputError(f"{path} has no PEM certificate.") from None
        try:
            context.load_cert_chain(self.cert, self.key, password=b"")
        except OSError:
            raise InputError(
                f"{self.key} is not the unencrypted PEM key of the certificate {self.cert}."
            ) from None
        _check_usable(self.cert, self.read()[0])


def _check_usable(path: Path, chain: bytes) -> None:
    try:
        certificate = x509.load_pem_x509_certificate(chain)
        key = certificate.public_key()
    except (ValueError, UnsupportedAlgorithm) as error:
        raise InputError(f"The certificate {path} cannot be used: {error}") from None
    curve = key.curve.name if isinstance(key, ec.EllipticCurvePublicKey) else None
    if not (isinstance(key, rsa.RSAPublicKey) or curve in ("secp256r1", "secp384r1")):
        raise InputError(f"gRPC cannot use the key of {path}. Use RSA, P-256 or P-384.")
    if (end := certificate.not_valid_after_utc) < datetime.now(UTC):
        raise InputError(f"The certificate {path} expired on {end:%Y-%m-%d at %H:%M} UTC.")


def _changes(files: TlsFiles) -> Callable[[], list[bytes] | None]:
    """A function that gives the files' contents whenever they have changed and are sound."""
    seen: list[bytes] | None = files.read()
    files.check()

    def changed() -> list[bytes] | None:
        nonlocal seen
        before, seen = seen, None
        try:
            if (seen := files.read()) == before:
                return None
            files.check()
        except InputError as error:
            if seen != before:
                logger.error("The previous certificate stays in use. %s", error)
            return None
        logger.info("Loaded the changed certificate files.")
        return seen

    return changed


def server_credentials(files: TlsFiles) -> grpc.ServerCredentials:
    changed = _changes(files)

    def renewed() -> Any:
        """gRPC asks before each handshake; None keeps what it has."""
        return _configuration(*contents) if (contents := changed()) else None

    return grpc.dynamic_ssl_server_credentials(
        _configuration(*files.read()), renewed, files.client_ca is not None
    )


def server_context(files: TlsFiles) -> ssl.SSLContext:
    """The same for HTTP."""
    changed = _changes(files)

    def load() -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(files.cert, files.key)
        if files.client_ca:
            context.load_verify_locations(files.client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
            context.options |= ssl.OP_NO_TICKET  # a resumed session would outlive its authority
            context.num_tickets = 0
        return context

    first = current = load()

    def renew(connection: Any, *_: object) -> None:
        nonlocal current
        connection.context = current = load() if changed() else current

    first.sni_callback = renew
    return first


def _configuration(cert: bytes, key: bytes, client_ca: bytes | None = None) -> Any:
    return grpc.ssl_server_certificate_configuration([(key, cert)], client_ca)
