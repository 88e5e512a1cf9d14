"""Starts a server on loopback, and points the sasy package at it the way a user would: by environment."""

import os
import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def write_certificate(certificate: Path, key_file: Path) -> None:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "forebear")])
    now = datetime.now(UTC)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(hours=1), now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(IPv4Address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    certificate.write_bytes(signed.public_bytes(pem))
    key_file.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))


@pytest.fixture(scope="session", autouse=True)
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    folder = tmp_path_factory.mktemp("server")
    data, certificate, key = folder / "data", folder / "cert.pem", folder / "key.pem"
    write_certificate(certificate, key)
    command = [os.environ["FOREBEAR_ENGINE"], "serve", "--data", data, "--listen", "127.0.0.1:0"]
    command += ["--tls-cert", certificate, "--tls-key", key, "--egress-allow", "127.0.0.1/32", "--until-stdin-closes"]
    with (
        pytest.MonkeyPatch.context() as patch,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process,
    ):
        assert process.stdout
        url = process.stdout.readline().strip()
        assert url.startswith("https://127.0.0.1:")
        for name in [name for name in os.environ if name.startswith(("SASY_", "TLS_", "OTEL_"))]:
            patch.delenv(name)
        patch.chdir(folder)  # The package reads a .env in the working directory.
        patch.setenv("no_grpc_proxy", "127.0.0.1")
        patch.setenv("SASY_URL", url.removeprefix("https://"))
        patch.setenv("SASY_API_KEY", (data / "agent.token").read_text().strip())
        patch.setenv("TLS_CA_PATH", str(certificate))
        yield
