"""Messages between hillstep and a confined child: JSON, bare arrays and open files."""

import json
import math
import socket
import time
from typing import Any

import numpy as np

MAX_MESSAGE_BYTES = 1 << 24


class Channel:
    """Raises `EOFError` when the other side has gone, and `TimeoutError` once the deadline has passed."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.deadline: float | None = None  # on the clock of time.monotonic

    def send(self, **message: Any) -> None:
        text = json.dumps(message).encode()
        self._write(len(text).to_bytes(4) + text)

    def receive(self) -> dict[str, Any]:
        size = int.from_bytes(self._read(4))
        message = json.loads(self._read(size)) if size <= MAX_MESSAGE_BYTES else None
        if not isinstance(message, dict):
            raise ValueError("not a message")
        return message

    def send_array(self, array: np.ndarray) -> None:
        self._write(array.tobytes())

    def receive_array(self, shape: tuple[int, ...], dtype: str) -> np.ndarray:
        """The receiver names the shape, so the sender cannot make it read more."""
        return np.frombuffer(self._read(math.prod(shape) * np.dtype(dtype).itemsize), dtype).reshape(shape)

    def send_file(self, descriptor: int) -> None:
        socket.send_fds(self.connection, [b"f"], [descriptor])

    def receive_file(self) -> int:
        return socket.recv_fds(self.connection, 1, 1)[1][0]

    def _write(self, data: bytes) -> None:
        self._mind_deadline()
        self.connection.sendall(data)

    def _read(self, size: int) -> bytearray:
        data = bytearray(size)
        missing = memoryview(data)
        while missing:
            self._mind_deadline()
            received = self.connection.recv_into(missing)
            if not received:
                raise EOFError
            missing = missing[received:]
        return data

    def _mind_deadline(self) -> None:
        left = None if self.deadline is None else self.deadline - time.monotonic()
        if left is not None and left <= 0:
            raise TimeoutError
        self.connection.settimeout(left)
