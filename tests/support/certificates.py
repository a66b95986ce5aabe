"""A certificate authority for tests, and a stranger whom it does not know."""

from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


@dataclass
class Certificates:
    ca: Path
    server_cert: Path
    server_key: Path
    client_cert: Path
    client_key: Path
    stranger_cert: Path
    stranger_key: Path


def make_certificates(folder):
    """PEM files. The server's certificate is for localhost and 127.0.0.1."""
    made = Certificates(*(Path(folder, f"{field.name}.pem") for field in fields(Certificates)))
    authority = trustme.CA()
    authority.cert_pem.write_to_path(made.ca)
    _write(authority.issue_cert("localhost", "127.0.0.1"), made.server_cert, made.server_key)
    _write(authority.issue_cert("client.test"), made.client_cert, made.client_key)
    _write(trustme.CA().issue_cert("client.test"), made.stranger_cert, made.stranger_key)
    return made


def write_self_signed(private, cert, key):
    name, now = x509.Name.from_rfc4514_string("CN=test"), datetime.now(UTC)
    made = x509.CertificateBuilder(name, name, private.public_key(), x509.random_serial_number())
    made = made.not_valid_before(now - timedelta(1)).not_valid_after(now + timedelta(1))
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    made = made.add_extension(address, False).add_extension(x509.BasicConstraints(True, None), True)
    digest = None if isinstance(private, Ed25519PrivateKey) else hashes.SHA256()
    cert.write_bytes(made.sign(private, digest).public_bytes(serialization.Encoding.PEM))
    _write_key(private, key)


def _write(leaf, cert, key):
    leaf.cert_chain_pems[0].write_to_path(cert)
    _write_key(serialization.load_pem_private_key(leaf.private_key_pem.bytes(), None), key)


def _write_key(private, key):
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8)
    key.write_bytes(private.private_bytes(*form, serialization.NoEncryption()))
