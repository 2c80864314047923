import pytest
import tokens
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from jose import jwt


@pytest.fixture(scope="session")
def key():
    """Made from two known primes, since finding primes takes a random time."""
    p, q, e = 2**1279 - 1, 2**607 - 1, 65537
    d = pow(e, -1, (p - 1) * (q - 1))
    numbers = rsa.RSAPrivateNumbers(p, q, d, d % (p - 1), d % (q - 1), pow(q, -1, p), rsa.RSAPublicNumbers(e, p * q))
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return numbers.private_key().private_bytes(*form).decode()


@pytest.mark.parametrize("user", ["ann", "bo", "cy", "di"])
def test_a_token_names_its_user(user, key):
    assert jwt.get_unverified_claims(tokens.issue(user, key))["sub"] == user
