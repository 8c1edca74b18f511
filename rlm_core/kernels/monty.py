"""The `monty` kernel: a Python subset in a subprocess that has no files, network or environment."""

import ast
import hashlib
import os
import re
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from importlib.resources import as_file, files
from typing import Any

import pydantic_monty as monty

from rlm_core.errors import Unavailable
from rlm_core.kernels.context import check_fits, largest_context, out_of_memory, pieces
from rlm_core.kernels.port import Kernel, Source
from rlm_core.kernels.supervised import Died, SupervisedKernel, Turn, resumed
from rlm_core.limits import MIB, MONTY_CONTEXT_BYTES
from rlm_core.settings import Settings
from rlm_sandbox.clip import Clip

_ORPHAN_SECONDS = 10
_INSTALL = "import scope as _rlm\n_rlm = _rlm.Scope(_rlm_host)"
_BEFORE_CELL = "PROMPT, rlm, rlm_batch, cite, FINAL = _rlm.names()"
_KEEP_LAST = "_rlm_last = "
# In a traceback: that prefix, and the room that it takes in the underline below.
_KEPT_LAST = re.compile(rf"{_KEEP_LAST}(.*\n)(?: {{{len(_KEEP_LAST)}}}(?= *~))?")
_OWN_FRAMES = re.compile(r'^  File "[^"]*scope\.py".*\n(?:    .*\n)*', re.MULTILINE)


class MontyLauncher:
    name = "monty"
    confined = True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.max_context_bytes = largest_context(settings.sandbox_memory_mib, MONTY_CONTEXT_BYTES)
        self.dialect = files("rlm_core.kernels").joinpath("monty_dialect.txt").read_text("utf-8").strip()

    def start(self, source: Source) -> Kernel:
        return SupervisedKernel(partial(self._launch, source), self._launch(source))

    def resume(self, state: bytes, source: Source) -> Kernel | None:
        return resumed(state, partial(self._launch, source), partial(self._revive, source))

    def _revive(self, source: Source, state: bytes) -> "_Monty | None":
        seal, _, dump = state.partition(b"\n")
        return self._launch(source, dump) if seal == _seal(dump) else None

    def _launch(self, source: Source, dump: bytes | None = None) -> "_Monty":
        check_fits(source, self, self._settings.sandbox_memory_mib)
        try:
            with ExitStack() as on_failure:
                interpreter = _Monty(self._settings, source)
                on_failure.callback(interpreter.close)
                interpreter.prepare(dump)
                on_failure.pop_all()
        except monty.MontyError as error:
            if isinstance(error.exception(), MemoryError):
                raise out_of_memory() from None
            raise Unavailable(f"The monty kernel did not start: {error}.", "Try again.") from None
        return interpreter


def _seal(dump: bytes) -> bytes:
    """Monty promises nothing for a dump that is damaged, or that another version made."""
    digest = hashlib.sha256(monty.__version__.encode() + (files("rlm_sandbox") / "scope.py").read_bytes())
    digest.update(dump)
    return digest.hexdigest().encode()


class _Monty:
    # Monty's own time limit leaves the heap unsound, so there is nothing to wait for.
    grace_seconds = 0.0

    def __init__(self, settings: Settings, source: Source) -> None:
        limits: monty.ResourceLimits = {
            "max_memory": settings.sandbox_memory_mib * MIB,
            "max_suspensions": 2**31 - 1,
            # Ends a spinning worker whose host was killed, where `_limit_cpu` can't do it sooner.
            "max_turn_duration_secs": settings.max_seconds + _ORPHAN_SECONDS,
        }
        try:
            with ExitStack() as stack:
                # A pool for each kernel: a shared one would make a child run wait for its parent's worker.
                pool = stack.enter_context(monty.Monty(min_processes=0, max_processes=1))
                self._session = stack.enter_context(pool.checkout(limits=limits, os_policy={"sleep": "zero"}))
                self._held = stack.pop_all()
        except (OSError, RuntimeError) as error:
            raise Unavailable(f"Can't start monty: {error}.", "Reinstall pydantic-monty.") from None
        self._source, self._born = source, time.monotonic()
        self._pid = self._session.worker_pid
        self._host_failure: BaseException | None = None

    def prepare(self, dump: bytes | None) -> None:
        if dump is None:
            # Imported, the scope has globals of its own, which a cell that assigns `len` can't disturb.
            with (
                as_file(files("rlm_sandbox")) as folder,
                monty.MountDir(host_path=folder, virtual_path="/", mode="read-only") as mount,
            ):
                self._session.feed_run(_INSTALL, mount=mount, external_lookup={"_rlm_host": _rlm_host})
        else:
            self._session.load_session(dump)
        self._bind()

    def _bind(self) -> None:
        self._session.feed_run("_rlm.prompt = []")
        for piece in pieces(self._source):
            self._session.feed_run("_rlm.prompt.append(_rlm_piece)", inputs={"_rlm_piece": piece})
        self._session.feed_run("_rlm.prompt = ''.join(_rlm.prompt)\n_rlm_piece = None")

    def run(self, turn: Turn) -> None:
        self._limit_cpu(turn.timeout_seconds)
        output = Clip(turn.limit_chars)
        feed = partial(
            self._session.feed_run,
            external_lookup={"_rlm_host": partial(self._serve, turn)},
            print_callback=lambda _stream, text: output.add(text),
        )
        try:
            feed(_BEFORE_CELL)
            turn.error = _attempt(feed, _showing_last_value(turn.code), output)
            unfinished = _attempt(feed, ["_rlm.finish(FINAL)"], output)
            turn.error = turn.error or unfinished
        except (monty.MontyError, RuntimeError) as error:
            raise self._host_failure or Died(str(error)) from None
        finally:
            turn.output, turn.output_chars = output.text(), output.chars
        if self._host_failure:
            raise self._host_failure

    def _limit_cpu(self, cell_seconds: float) -> None:
        """The watchdog dies with the host. This limit stays with the worker."""
        if sys.platform == "linux" and (pid := self._pid):
            import resource

            # It has one thread, so its age bounds the CPU time that it has used.
            seconds = int(time.monotonic() - self._born + cell_seconds + _ORPHAN_SECONDS)
            with suppress(OSError, ValueError):
                resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))
                resource.prlimit(pid, resource.RLIMIT_CPU, (seconds, resource.RLIM_INFINITY))

    def _serve(self, turn: Turn, *message: Any) -> list[str]:
        try:
            match message:
                case (str(kind), list(fields)) if all(isinstance(field, str) for field in fields):
                    return turn.serve(kind, fields)
            raise Died("it sent a message that makes no sense")
        except BaseException as failure:
            # Raised into the cell, it could be caught there.
            self._host_failure = failure
            self.kill()
            return []

    def suspend(self) -> bytes | None:
        try:
            self._session.feed_run("PROMPT = _rlm.prompt = FINAL = _rlm.declared = None")
            try:
                dump = self._session.dump()
            except monty.MontyRuntimeError:
                # The variables take more than a message can hold, so they stay in this process.
                self._bind()
                return None
        except (monty.MontyError, RuntimeError) as error:
            raise Died(str(error)) from None
        self.close()
        return _seal(dump) + b"\n" + dump

    def kill(self) -> None:
        pid, self._pid = self._pid, None
        if pid is not None:
            with suppress(OSError):
                os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def close(self) -> None:
        self._pid = None
        with suppress(monty.MontyError):
            self._held.close()


def _rlm_host(*_: object) -> None:
    """Only its name is kept by the sandbox. Each cell brings the function that the name stands for."""


def _showing_last_value(code: str) -> tuple[str, ...]:
    """The cell, then a step to print its last value inside the sandbox, since that value may be huge."""
    # Escapes are blanked, at equal length, because CPython warns of those that it doesn't know.
    blanked = re.sub(r"\\[ -~]|\\(?=[^\r\n])", lambda escape: "_" * len(escape[0]), code)
    try:
        last = ast.parse(blanked).body[-1]
    except (SyntaxError, IndexError, RecursionError, MemoryError):
        return (code,)
    if not isinstance(last, ast.Expr):
        return (code,)
    lines = code.encode().splitlines(keepends=True)
    line = lines[last.lineno - 1]
    lines[last.lineno - 1] = line[: last.col_offset] + _KEEP_LAST.encode() + line[last.col_offset :]
    return b"".join(lines).decode(), "_rlm.show(_rlm_last)\n_rlm_last = None"


def _attempt(feed: Callable[[str], object], steps: Sequence[str], output: Clip) -> str | None:
    """Feed the steps until one fails, and return its traceback."""
    try:
        for step in steps:
            if (value := feed(step)) is not None:
                output.add(f"{value!r}\n")
    except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
        as_written = _KEPT_LAST.sub(r"\1", _OWN_FRAMES.sub("", error.display()))
        return re.sub(r"<python-input-\d+>", "<cell>", as_written)
    return None
