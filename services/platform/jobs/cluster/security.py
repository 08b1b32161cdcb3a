"""Whoever can talk to Dask can run code on its machines, so every link is mutual TLS.

Each member derives the same key and certificate from the secret, and trusts that one alone.
"""

import hashlib
from datetime import datetime

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from distributed import Security

from services.platform.jobs.capacity import Cluster

NAME = x509.Name.from_rfc4514_string("CN=dwellwise cluster")
NO_EXPIRY = datetime(9999, 12, 31, 23, 59, 59)  # RFC 5280, 4.1.2.5


def security(secret: str) -> Security:
    seed = hashlib.scrypt(secret.encode(), salt=b"dwellwise cluster", n=2**14, r=8, p=1, dklen=32)
    key = Ed25519PrivateKey.from_private_bytes(seed)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(NAME)
        .issuer_name(NAME)
        .public_key(key.public_key())
        .serial_number(1)
        .not_valid_before(datetime(2020, 1, 1))
        .not_valid_after(NO_EXPIRY)
        .sign(key, None)  # Ed25519 signs without randomness
    )
    public = certificate.public_bytes(Encoding.PEM).decode()
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
    pems = {
        f"tls_{role}_{part}": pem
        for role in ("client", "scheduler", "worker")
        for part, pem in (("cert", public), ("key", private))
    }
    return Security(require_encryption=True, tls_ca_file=public, **pems)


def unreachable(cluster: Cluster) -> str:
    """Dask reports a wrong secret as it does a closed port."""
    return f"no scheduler answers at {cluster.address} with this DWELLWISE_CLUSTER_SECRET"
