"""Throwaway keys and certificates for the control plane and Kueue."""

import ipaddress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa


def _certificate(subject, key, issuer, issuer_key, names):
    def named(text):
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(named(subject))
        .issuer_name(named(issuer))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(days=3650))
        .add_extension(x509.BasicConstraints(ca=subject == issuer, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), critical=False)
        .sign(issuer_key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )


def _pem(key):
    pem = serialization.Encoding.PEM
    return key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())


def write_keys(directory, dns_names=(), addresses=("127.0.0.1",)):
    """Writes an authority (ca.*), a serving pair (tls.*) and a token signing key (sa.key)."""
    # Kueue's certificate rotator keeps only an RSA authority that is named kueue-ca.
    ca_key = rsa.generate_private_key(65537, 2048)
    key = rsa.generate_private_key(65537, 2048)
    names = [x509.IPAddress(ipaddress.ip_address(address)) for address in addresses]
    names += map(x509.DNSName, ("localhost", *dns_names))
    authority = "spark-kueue test authority"
    files = {
        "ca.crt": _certificate(authority, ca_key, authority, ca_key, [x509.DNSName("kueue-ca")]),
        "ca.key": _pem(ca_key),
        "tls.crt": _certificate("localhost", key, authority, ca_key, names),
        "tls.key": _pem(key),
        "sa.key": _pem(ec.generate_private_key(ec.SECP256R1())),
    }
    directory.mkdir(mode=0o700, exist_ok=True)
    for name, content in files.items():
        (directory / name).write_bytes(content)
