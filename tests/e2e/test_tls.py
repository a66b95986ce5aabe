"""TLS and mutual TLS, with real handshakes."""

import codecs
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import trustme
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from grpc import StatusCode

from support.certificates import make_certificates, write_self_signed
from support.probing import health, probe_address
from support.processes import serve, wordferry
from wordferry_client import Client, ServerError, Tls


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certificates"))


def identity(files):
    return ["--tls-cert", files.server_cert, "--tls-key", files.server_key]


@pytest.fixture(scope="module")
def mutual(bundle_of, files):
    flags = [*identity(files), "--tls-client-ca", files.ca, "--health-port", 0]
    with serve(bundle_of("t5").folder, *flags) as server:
        yield server


def accepted(server, tls):
    own_connection = {"grpc.use_local_subchannel_pool": 1}
    with Client(server.address, tls=tls, retries=0, channel_options=own_connection) as client:
        try:
            return bool(client.translate("a", to="de", timeout=30).sentences)
        except ServerError as error:
            code = error.code
    assert code == StatusCode.UNAVAILABLE
    return False


def test_only_a_client_with_a_valid_certificate_gets_through_mutual_tls(mutual, files):
    valid = Tls(ca=files.ca, cert=files.client_cert, key=files.client_key)
    assert accepted(mutual, valid)
    assert not accepted(mutual, Tls(ca=files.ca))
    assert not accepted(mutual, replace(valid, cert=files.stranger_cert, key=files.stranger_key))
    assert not accepted(mutual, None)


def test_a_client_checks_the_servers_authority_and_name(mutual, files):
    valid = Tls(ca=files.ca, cert=files.client_cert, key=files.client_key)
    assert accepted(mutual, replace(valid, server_name="localhost"))
    assert not accepted(mutual, replace(valid, server_name="other.test"))
    assert not accepted(mutual, replace(valid, ca=None))


def test_probes_need_no_certificate(mutual):
    assert health(probe_address(mutual.log)) == "SERVING"


def test_the_commands_take_the_same_files(mutual, files):
    trusting = ["models", "--server", mutual.address, "--tls-ca", files.ca]
    done = wordferry(*trusting, "--tls-cert", files.client_cert, "--tls-key", files.client_key)
    assert (done.returncode, "t5" in done.stdout) == (0, True)
    assert "may want TLS" in wordferry("models", "--server", mutual.address, "--retries", 0).stderr
    done = wordferry(*trusting, "--tls-cert", files.client_cert, "--tls-key", files.server_key)
    assert (done.returncode, "its unencrypted key" in done.stderr) == (2, True)


def test_a_renewed_certificate_is_used_and_a_broken_one_is_not(bundle_of, tmp_path):
    files = make_certificates(tmp_path)
    windows = codecs.BOM_UTF8 + files.server_cert.read_bytes().replace(b"\n", b"\r\n")
    files.server_cert.write_bytes(windows)
    old = Tls(ca=files.ca.rename(tmp_path / "old.pem"))
    with serve(bundle_of("t5").folder, *identity(files)) as server:
        assert accepted(server, old)
        files.server_key.write_text("half a key")
        assert accepted(server, old)
        assert "previous certificate stays" in server.log.read_text()
        assert accepted(server, Tls(ca=make_certificates(tmp_path).ca))
        assert not accepted(server, old)


def test_a_renewal_that_could_not_shake_hands_is_refused(bundle_of, tmp_path):
    files = make_certificates(tmp_path)

    def renew(key):
        """Self-signed, so a client that trusts it can tell that it is in use."""
        write_self_signed(key, files.server_cert, files.server_key)
        return Tls(ca=files.server_cert)

    with serve(bundle_of("t5").folder, *identity(files)) as server:
        assert accepted(server, renew(rsa.generate_private_key(65537, 2048)))
        assert accepted(server, renew(ec.generate_private_key(ec.SECP384R1())))
        old = Tls(ca=files.server_cert.rename(tmp_path / "old.pem"))
        for kind in (ed25519.Ed25519PrivateKey.generate(), ec.generate_private_key(ec.SECP521R1())):
            renew(kind)
            assert accepted(server, old)
        expired = trustme.CA().issue_cert("127.0.0.1", not_after=datetime(2020, 1, 2, tzinfo=UTC))
        expired.private_key_pem.write_to_path(files.server_key)
        expired.cert_chain_pems[0].write_to_path(files.server_cert)
        assert accepted(server, old)
        assert server.log.read_text().count("Use RSA, P-256 or P-384") == 2
        assert "expired on 2020-01-02" in server.log.read_text()


@pytest.mark.parametrize(
    ("names", "problem"),
    [
        ({"--tls-client-ca": "ca"}, "needs both"),
        (
            {"--tls-cert": "server_cert", "--tls-key": "client_key"},
            "is not the unencrypted PEM key",
        ),
        ({"--tls-cert": "server_key", "--tls-key": "server_key"}, "has no PEM certificate"),
        ({"--tls-cert": "missing", "--tls-key": "server_key"}, "Cannot read"),
    ],
)
def test_bad_files_stop_the_server_from_starting(files, names, problem):
    flags = [f"{flag}={files.ca.with_stem(name)}" for flag, name in names.items()]
    done = wordferry("serve", "--port", 0, *flags)
    assert (done.returncode, problem in done.stderr) == (2, True), done.stderr
