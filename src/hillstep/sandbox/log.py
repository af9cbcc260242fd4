"""A log that any amount of output fits in."""

from contextlib import suppress
from typing import BinaryIO

LOG_TAIL_BYTES = 1 << 16


class CappedLog:
    """Keeps the start and the end of any amount of output."""

    def __init__(self, file: BinaryIO, head: int) -> None:
        self.file, self.head, self.total, self.tail = file, head, 0, b""

    def write(self, chunk: bytes) -> None:
        room = max(0, self.head - self.total)
        with suppress(OSError):  # a full disk must not stop the watch
            self.file.write(chunk[:room])
        self.tail = (self.tail + chunk[room:])[-LOG_TAIL_BYTES:]
        self.total += len(chunk)

    def finish(self) -> None:
        dropped = self.total - self.head - len(self.tail)
        with suppress(OSError):
            self.file.write((b"\n[%d bytes left out]\n" % dropped if dropped > 0 else b"") + self.tail)
