"""One open `secoracle screen -`, which answers lines in the order that it gets them.

No pipe can fill for good: a thread takes each answer as it comes, and standard error is a file.
"""

import json
import logging
import os
import re
import subprocess
import tempfile
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress

from ._answer import Screening, read_screening
from ._errors import OptionError, ProcessError

LOG = logging.getLogger("secoracle")
WRONG_CALL = 2
# How long a closed process may go on before it is ended.
GRACE_SECONDS = 2
# The closing lines, which only sum up the answers.
SUMMARY = re.compile(r"looked for |\d+ admitted, ")


def ending(status: int, said: str) -> str:
    how = f"was ended by signal {-status}" if status < 0 else f"exited with {status}"
    return f"secoracle {how}: {said}" if said else f"secoracle {how}"


def try_options(command: Sequence[str]) -> None:
    """Runs the command on no input, so that a mistake is raised where it was made."""
    try:
        ran = subprocess.run(command, input=b"", capture_output=True, check=False)
    except OSError as cause:
        raise ProcessError(f"cannot start {command[0]}: {cause.strerror}") from cause
    said = ran.stderr.decode(errors="replace").strip()
    if ran.returncode == WRONG_CALL:
        raise OptionError(said.removeprefix("error: "))
    if ran.returncode != 0:
        raise ProcessError(ending(ran.returncode, said))


class Process:
    def __init__(self, command: Sequence[str]) -> None:
        try_options(command)
        self._owner = os.getpid()
        self._stderr, self._heard = tempfile.TemporaryFile(), 0  # noqa: SIM115 - the reader closes it
        self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._stderr)
        assert self._child.stdin and self._child.stdout
        self._stdin, self._stdout = self._child.stdin, self._child.stdout
        self._due: deque[Future[Screening]] = deque()
        # Why there will be no more answers. The first cause stands.
        self._failure = ""
        self._writing = threading.Lock()
        self._reader = threading.Thread(target=self._read, name="secoracle", daemon=True)
        self._reader.start()

    def ask(self, line: bytes) -> Future[Screening]:
        if os.getpid() != self._owner:
            raise ProcessError("a screener does not survive a fork; make one in each process")
        answer: Future[Screening] = Future()
        with self._writing:
            if self._failure:
                raise ProcessError(self._failure)
            try:
                self._due.append(answer)
                self._stdin.write(line)
                self._stdin.flush()
            except BrokenPipeError:
                pass  # The reader finds out why, and fails the answer.
            except BaseException:
                # After half a line, later answers would go to the wrong examples.
                self._fail("the screener was interrupted while it sent an example")
                self._child.terminate()
                raise
        return answer

    def close(self) -> None:
        if os.getpid() != self._owner:
            return
        self._fail("the screener is closed")
        # The input may never end, since a forked process holds a copy of the pipe.
        deadline = threading.Timer(GRACE_SECONDS, self._child.terminate)
        deadline.start()
        self._end_input()
        self._reader.join()
        deadline.cancel()

    def _fail(self, cause: str) -> None:
        self._failure = self._failure or cause

    def _end_input(self) -> None:
        with self._writing, suppress(BrokenPipeError):
            self._stdin.close()

    def _said(self) -> list[str]:
        """The whole lines that standard error has gained. The file's position belongs to the child."""
        file = self._stderr.fileno()
        lines, end, _ = os.pread(file, os.fstat(file).st_size - self._heard, self._heard).rpartition(b"\n")
        self._heard += len(lines + end)
        return [it for it in lines.decode(errors="replace").splitlines() if not SUMMARY.match(it)]

    def _read(self) -> None:
        said: deque[str] = deque(maxlen=5)

        def listen() -> None:
            for warning in self._said():
                said.append(warning)
                LOG.warning("%s", warning.removeprefix("warning: "))

        with self._stdout, self._stderr:
            try:
                for line in self._stdout:
                    if line.endswith(b"\n"):
                        answer = read_screening(json.loads(line)["secoracle"])
                        listen()
                        self._due.popleft().set_result(answer)
            except Exception as cause:  # noqa: BLE001 - whoever waits for an answer must hear of it
                self._fail(f"cannot read the answer of secoracle: {cause!r}")
                self._child.kill()
            status = self._child.wait()
            listen()
        self._fail(ending(status, "\n".join(said)))
        self._end_input()
        while self._due:
            self._due.popleft().set_exception(ProcessError(self._failure))
