import codecs
import hashlib


def content_hash(raw: bytes) -> str:
    """The same on every teammate's machine, whatever git did to the line ends there."""
    return hashlib.sha256(raw.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")).hexdigest()[:20]
