import datetime
import ipaddress

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support import Server

import forebear


def issue(folder, name, issuer=None):
    """Writes NAME.pem and NAME.key. With no issuer, the certificate is an authority's."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string(f"CN={name},OU=agent")
    signer_name, signer_key = issuer or (subject, key)
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(
            signer_name, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        .add_extension(x509.BasicConstraints(ca=issuer is None, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), critical=False)
        .sign(signer_key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (folder / f"{name}.pem").write_bytes(certificate.public_bytes(pem))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / f"{name}.key").write_bytes(private)
    return subject, key


async def test_a_private_authority_and_a_client_certificate(tmp_path):
    authority = issue(tmp_path, "ca")
    for name in ("engine", "clerk"):
        issue(tmp_path, name, authority)
    flags = {"tls-cert": "engine.pem", "tls-key": "engine.key", "tls-client-ca": "ca.pem"}
    server = Server(tmp_path / "data", *(f"--{flag}={tmp_path / file}" for flag, file in flags.items()))
    try:
        server.use()
        with pytest.raises(forebear.EngineError, match="certificate"):
            forebear.session("allow.").check("x")

        server.use(tls=forebear.TLS(tmp_path / "ca.pem"))
        assert forebear.session("allow.").check("x")

        server.use(token=None, tls=forebear.TLS(tmp_path / "ca.pem", tmp_path / "clerk.pem", tmp_path / "clerk.key"))
        assert await forebear.session('allow :- caller(name), contains(name, "clerk").').acheck("x")
    finally:
        server.stop()
