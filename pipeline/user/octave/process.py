"""The one Octave of this process, which oct2py starts when a function first needs it.

It runs `wl1lab_serve.m`, which takes each call from a file, and seeds it, times it and clears up
after it. That costs a fraction of oct2py's own ``feval``.
"""

import atexit
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from ...errors import OctaveCrashError, OctaveError, OctaveMemoryError, SweepError
from .files import Files

EXECUTABLE = "OCTAVE_EXECUTABLE"  # oct2py's own setting
CHECK_SECONDS = 120
SETUP = (
    "crash_dumps_octave_core(false); sighup_dumps_octave_core(false); "
    "sigterm_dumps_octave_core(false); sigquit_dumps_octave_core(false); more off; "
    'warning("off", "Octave:function-name-clash"); warning("off", "Octave:shadowed-function"); '
    'warning("off", "backtrace");'
)
# These take the place of Octave's own. Nobody is there to answer, and no trial may end the process.
STAND_INS = {
    **dict.fromkeys(
        ("input", "keyboard", "kbhit", "yes_or_no"),
        'error("{name} waits for a person, which a trial cannot do");',
    ),
    **dict.fromkeys(("exit", "quit"), 'error("{name} would end Octave; use return or error");'),
    "pause": 'if nargin, builtin("pause", varargin{{:}}); else error("pause waits for a key"); end',
    "mlock": "",
    # These note a variable's value, which `wl1lab_serve` puts back.
    **dict.fromkeys(
        ("setenv", "putenv", "unsetenv"),
        'before = [{{varargin{{1}}; getenv(varargin{{1}})}}, getappdata(0, "wl1lab_environment")]; '
        'setappdata(0, "wl1lab_environment", before); '
        '[varargout{{1:nargout}}] = builtin("{name}", varargin{{:}});',
    ),
}


class Output(NamedTuple):
    """The output at ``place``, counting from 0, or a ``field`` of it. ``kind`` is its class."""

    place: int
    field: str
    kind: str
    value: Any


def command() -> list[str]:
    """How Octave is started. Raises if it cannot be."""
    given = os.environ.get(EXECUTABLE, "").strip()
    if given:
        words = [given] if shutil.which(given) else shlex.split(given)
    else:
        words = ["octave-cli" if shutil.which("octave-cli") else "octave"]
    lacking = []
    if (program := shutil.which(words[0])) is None:
        lacking.append(
            f"GNU Octave was not found at {EXECUTABLE}={given}"
            if given
            else f"GNU Octave was not found; install it (apt install octave), or set {EXECUTABLE}"
        )
    if find_spec("oct2py") is None:
        lacking.append("oct2py is not installed; add it with: pip install oct2py")
    if lacking:
        raise SweepError(". And ".join(lacking))
    return [Path(str(program)).as_posix(), *words[1:]]


def _quoted(path: Path) -> str:
    return "'" + path.as_posix().replace("'", "''") + "'"


def _syntax_error(message: str) -> OctaveError | None:
    found = re.search(r"parse error near line (\d+) of file (.*)\s+(.*)", message)
    return found and OctaveError(found[3], f"{Path(found[2]).name}, line {found[1]}")


@cache
def version_reading(program: tuple[str, ...], name: str, text: str) -> str:
    """Octave's version, once it is seen to start and to parse a file."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, name)).write_text(text, encoding="utf-8")
        code = f"{SETUP} __parse_file__({_quoted(file)}); disp(version)"
        done = subprocess.run(
            [*program, "--no-gui", "--no-init-file", "--no-history", "--quiet", "--eval", code],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=CHECK_SECONDS,
        )
    if error := _syntax_error(done.stderr):
        raise SweepError(f"{error} ({error.place})")
    if done.returncode or not done.stdout.strip():
        raise SweepError(f"Octave ({program[0]}) failed: {done.stderr.strip()[-500:]}")
    return done.stdout.split()[-1]


def _prefix() -> str:
    return f"wl1lab-octave-{socket.gethostname()}-"


@atexit.register
def _remove_leftovers() -> None:
    """A worker is killed, so the next to start or the driver must remove its folder."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_prefix()}*"):
        owner = folder.name.removeprefix(_prefix()).partition("-")[0]
        if owner.isdigit() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _environment(**settings: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in (*settings, "TERM")}  # oct2py sets TERM.
    os.environ.update(settings)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _session() -> Any:
    """Importing oct2py starts a session. Take that one, so that a later import starts its own."""
    settings = {
        EXECUTABLE: shlex.join(command()),
        "OCT2PY_LOAD_OCTAVERC": "false",
        "OCT2PY_EXTRA_CLI_OPTIONS": "--no-history",
    }
    with _environment(**settings):
        imported = "oct2py" in sys.modules
        import oct2py

        session = None if imported else vars(sys.modules.pop("oct2py")).get("octave")
        session = session or oct2py.Oct2Py()
    for unused in (session.settings.temp_dir, session._engine.tmp_dir):
        shutil.rmtree(unused, ignore_errors=True)  # A kill would leave them behind.
    # Before oct2py's own step at exit, which removes this folder and fails without it.
    atexit.register(Path(session._engine.tmp_dir).mkdir, exist_ok=True)
    return session


def as_text(text: str) -> Any:
    """As bytes, since Octave reads only one for each character that SciPy counts."""
    return np.array(text.encode())


def as_cell(values: list[Any]) -> Any:
    cell = np.empty(len(values), object)
    for place, value in enumerate(values):
        cell[place] = value
    return cell


def _text(array: Any) -> str:
    return bytes(array.ravel()).decode(errors="replace").strip()


class _Octave:
    def __init__(self) -> None:
        _remove_leftovers()
        self.owner, self.session, self.current = os.getpid(), _session(), ""
        self.prompt = self.session._engine.repl
        prefix = f"{_prefix()}{self.owner}-"
        self.scratch = Path(tempfile.mkdtemp(prefix=prefix)).resolve()
        atexit.register(self.close)
        (ours := self.scratch / "ours").mkdir()
        shutil.copy(Path(__file__).with_name("wl1lab_serve.m"), ours)
        for name, body in STAND_INS.items():
            text = f"function varargout = {name}(varargin)\n{body.format(name=name)}\nend\n"
            (ours / f"{name}.m").write_text(text)
        theirs = "rmpath(fileparts(which('_make_figures')));"  # which asks Python for input
        self.prompt.run_command(f"{SETUP} {theirs} addpath({_quoted(ours)});")
        self.prompt.run_command(f"wl1lab_serve({_quoted(self.scratch)}); builtin('exit', 1);")

    def close(self) -> None:
        if self.owner == os.getpid():
            atexit.unregister(self.close)
            self.session.exit()
            shutil.rmtree(self.scratch, ignore_errors=True)

    def folder_of(self, files: Files) -> Path:
        if not (folder := self.scratch / files.home).exists():
            files.copy_into(self.scratch)
        return folder

    def _death(self, files: Files) -> OctaveError:
        child = self.prompt.child
        child.wait()
        if (number := child.signalstatus) is None:
            return OctaveCrashError(f"Octave exited with status {child.exitstatus}", files.main)
        kind = OctaveMemoryError if signal.Signals(number).name == "SIGKILL" else OctaveCrashError
        return kind(f"Octave died of {signal.strsignal(number)} (signal {number})", files.main)

    def error_in(self, reply: dict[str, Any], files: Files) -> OctaveError:
        """Placed at the innermost line that is the user's."""
        message, folder = _text(reply["message"]), self.folder_of(files)
        frames = (line.partition(" ") for line in _text(reply["places"]).splitlines())
        places = (
            f"{Path(file).name.replace(f'{files.function}.m', files.main)}, line {line}"
            for line, _, file in frames
            if Path(file).is_relative_to(folder) and int(line) > 0
        )
        kind = OctaveMemoryError if message.startswith("out of memory") else OctaveError
        return _syntax_error(message) or kind(message, next(places, files.main))

    def exchange(self, files: Files, inputs: list[Any], count: int, seed: int) -> dict[str, Any]:
        from pexpect import EOF
        from scipy.io import loadmat, savemat

        # Only a function of the folder itself can be cleared by its name.
        afresh = self.current != files.identity or any("/" in file for file in files.stateful)
        request = {
            "folder": as_text(str(self.folder_of(files))),
            "name": files.function,
            "stateful": " ".join(files.stateful),
            "numbers": np.array([seed, count, afresh], float),
            "inputs": as_cell(inputs),
        }
        self.current = files.identity
        savemat(self.scratch / "request.mat", request, oned_as="column")
        try:
            self.prompt.run_command(".", line_handler=print)
        except EOF:
            raise self._death(files) from None
        print(self.prompt.child.before, end="")  # an unfinished line
        if not (self.scratch / "reply.mat").exists():  # It was interrupted, or printed a prompt.
            raise OctaveCrashError("Octave broke off the call", files.main)
        reply = dict(loadmat(self.scratch / "reply.mat"))
        for used in ("request.mat", "reply.mat"):  # Some file systems sync what is overwritten.
            (self.scratch / used).unlink()
        return reply


_lock = threading.Lock()
_running: list[_Octave] = []


def _octave() -> _Octave:
    if not _running or _running[0].owner != os.getpid():
        _running[:] = [_Octave()]
    return _running[0]


def start(files: Files) -> None:
    with _lock:
        _octave().folder_of(files)


def call(files: Files, inputs: list[Any], count: int, seed: int) -> tuple[list[Output], float]:
    """The first ``count`` outputs, and the seconds that the function alone took."""
    with _lock:
        octave = _octave()
        try:
            reply = octave.exchange(files, inputs, count, seed)
        except BaseException:  # Whatever state it is in, the next call gets a new one.
            with suppress(Exception):
                _running.pop().close()
            raise
        if "message" in reply:
            raise octave.error_in(reply, files)
    names = re.findall(r"^(\d+)\.?(.*):(.*)$", _text(reply["names"]), re.MULTILINE)
    outputs = [
        Output(int(place) - 1, field, kind, value)
        for (place, field, kind), value in zip(names, reply["values"].ravel(), strict=True)
    ]
    return outputs, reply["seconds"].item()
