"""From a file as it was saved to a context as it is stored, a piece at a time."""

import codecs
import io
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from rlm_core.errors import InvalidInput
from rlm_core.limits import MIB
from rlm_core.text import detect_encoding, looks_binary, storable


def decoded(stream: BinaryIO, name: str) -> Iterator[str]:
    decoder = None
    first = True
    while raw := stream.read(MIB):
        if first and looks_binary(raw):
            raise InvalidInput(f"{name} isn't text: it has NUL bytes.", "Unpack or convert it first.")
        first = False
        # Plain ASCII says nothing of the encoding, and a log may go on like that for megabytes.
        if decoder is None and raw.isascii() and b"\0" not in raw:
            yield raw.decode()
        else:
            decoder = decoder or codecs.getincrementaldecoder(detect_encoding(raw))("replace")
            yield decoder.decode(raw)
    if decoder:
        yield decoder.decode(b"", final=True)


def as_stored(pieces: Iterable[str]) -> Iterator[bytes]:
    """UTF-8 with no byte order mark, and lines that end in LF."""
    # It holds back a CR at the end of a piece, whose LF may start the next.
    whole_line_ends = io.IncrementalNewlineDecoder(None, translate=False)
    ending = None
    for number, piece in enumerate(pieces):
        text = whole_line_ends.decode(piece if number else piece.removeprefix("\ufeff"))
        # Among LFs, a CR redraws a progress bar. Without any, it ends a line.
        ending = ending or next((end for end in "\n\r" if end in text), None)
        yield storable(text).replace("\r\n", "\n").replace(ending or "\n", "\n").encode()
    yield whole_line_ends.decode("", final=True).replace(ending or "\r", "\n").encode()
