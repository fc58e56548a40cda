"""`hashlib.pbkdf2_hmac`, which CPython takes from OpenSSL."""

import hashlib
import hmac
from collections.abc import Buffer

from ..stdlib import patch


def install() -> None:
    patch(hashlib, pbkdf2_hmac=pbkdf2_hmac)


def pbkdf2_hmac(
    hash_name: str, password: Buffer, salt: Buffer, iterations: int, dklen: int | None = None
) -> bytes:
    keyed = hmac.new(bytes(memoryview(password)), digestmod=hash_name)
    length = keyed.digest_size if dklen is None else dklen
    if iterations < 1:
        raise ValueError("iteration value must be greater than 0.")
    if length < 1:
        raise ValueError("key length must be greater than 0.")
    key = b""
    while len(key) < length:
        block_number = len(key) // keyed.digest_size + 1
        link, block = bytes(memoryview(salt)) + block_number.to_bytes(4), 0
        for _ in range(iterations):
            mac = keyed.copy()
            mac.update(link)
            link = mac.digest()
            block ^= int.from_bytes(link)
        key += block.to_bytes(keyed.digest_size)
    return key[:length]
