"""A process that extracts the batches it is sent, and ends when its parent does.

`multiprocessing` would either fork a parent that holds threads and locks, or import the user's
script again. joblib's workers outlive a parent that is killed, and cost more CPU time. A plain
child process has none of these faults.
"""

import gc
import os
import signal
import subprocess
import sys
from contextlib import suppress
from typing import IO, Self

from msgspec import msgpack

from atag.errors import AtagError
from atag.extract.extractor import Extractor
from atag.extract.finding import Extraction
from atag.kg.ontology.lexicon import Lexicon

_LOSSLESS = "surrogatepass"
_HEADER = 8  # bytes, which give the length of a message


def _send(stream: IO[bytes], message: bytes) -> None:
    stream.write(len(message).to_bytes(_HEADER) + message)
    stream.flush()


def _receive(stream: IO[bytes]) -> bytes:
    length = int.from_bytes(stream.read(_HEADER))
    message = stream.read(length)
    if not 0 < len(message) == length:
        raise EOFError
    return message


class Worker:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon: Lexicon | None = lexicon
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()

    def extract(self, reports: list[tuple[str, str]]) -> list[Extraction]:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        try:
            if self._lexicon:
                _send(requests, self._lexicon.to_json())
                self._lexicon = None
            encoded = [[part.encode(errors=_LOSSLESS) for part in report] for report in reports]
            _send(requests, msgpack.encode(encoded))
            return msgpack.decode(_receive(answers), type=list[Extraction])
        except (EOFError, BrokenPipeError) as error:
            raise AtagError(
                "An extraction process stopped, perhaps for lack of memory. Run the command again."
            ) from error


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles it
    gc.set_threshold(100_000)  # extraction leaves no cycles, and its caches are slow to walk
    with suppress(EOFError, BrokenPipeError):
        extractor = Extractor(Lexicon.from_json(_receive(sys.stdin.buffer)))
        while True:
            reports = msgpack.decode(_receive(sys.stdin.buffer), type=list[tuple[bytes, bytes]])
            results = [
                extractor.read(text.decode(errors=_LOSSLESS), exam.decode(errors=_LOSSLESS))
                for text, exam in reports
            ]
            _send(sys.stdout.buffer, msgpack.encode(results))
    os._exit(0)  # without flushing into a closed pipe


if __name__ == "__main__":
    _serve()
