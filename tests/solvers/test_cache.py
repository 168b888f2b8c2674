import os
import subprocess
import sys

import pytest
from conftest import require

JIT = "from wl1lab.solvers.jit import kernel, step\n"
CALL = "from own.outer import f; print(f(), len(f.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    """A kernel whose step lies in another room, and takes its constant from a third file."""
    (tmp_path / "own/room").mkdir(parents=True)
    for name, text in {
        "outer": JIT + "from .room import (\n inner,\n)\n@kernel\ndef f(): return inner.number()",
        "room/inner": JIT + "from ..constant import N\n@step\ndef number(): return N",
        "constant": "N = 1",
        "unrelated": "",
    }.items():
        (tmp_path / f"own/{name}.py").write_text(text)
    return tmp_path / "own"


def call(package, before="", **environment):
    """The kernel's value, and whether it came from the cache."""
    command = [sys.executable, "-B", "-c", before + CALL]
    places = {"NUMBA_CACHE_DIR": str(package / "cache"), "TMPDIR": str(package.parent)}
    environment = os.environ | places | environment
    value, hits = subprocess.check_output(command, cwd=package.parent, env=environment).split()
    return int(value), hits == b"1"


def test_a_kernel_is_compiled_anew_only_when_something_that_it_imports_changes(package):
    assert call(package) == (1, False)
    (package / "unrelated.py").write_text("N = 3")
    assert call(package) == (1, True)
    (package / "constant.py").write_text("N = 22")
    assert call(package) == (22, False)


def test_two_kinds_of_processor_share_no_file(package):
    call(package)
    (own,) = (package / "cache").rglob("*.*")
    code = own.read_bytes()
    assert call(package, NUMBA_CPU_NAME="generic") == (1, False)
    assert len(list((package / "cache").rglob("*.*"))) == 2
    assert own.read_bytes() == code


def test_a_full_disk_or_a_torn_file_costs_only_a_compilation(package):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); "
    assert call(package, full) == (1, False)
    assert not list((package / "cache").rglob("*.*"))
    call(package)
    (file,) = (package / "cache").rglob("*.*")
    file.write_bytes(file.read_bytes()[:200])
    assert [call(package), call(package)] == [(1, False), (1, True)]


@pytest.fixture
def unwritable(package):
    """An install and a home that take no file, not even from root."""
    (package / "__pycache__").touch()
    return {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(package / "__pycache__")}


def nowhere(package):
    return {"NUMBA_CACHE_DIR": str(package / "__pycache__")}


def says(words):
    return f"import wl1lab.pipeline.running.session as s; assert {words!r} in s._slow_start(); "


def test_with_an_unwritable_install_and_home_a_kernel_is_compiled_once(package, unwritable):
    assert [call(package, **unwritable) for _ in "12"] == [(1, False), (1, True)]
    (folder,) = package.parent.glob("wl1lab-kernels-*")
    assert folder.stat().st_mode & 0o777 == 0o700
    assert call(package, says("not in the cache yet"), **nowhere(package)) == (1, True)


@pytest.mark.parametrize("flaw", ["open", "linked", "open parent", "foreign"])
def test_no_code_is_loaded_from_where_another_user_could_put_it(package, unwritable, flaw):
    call(package, **unwritable)
    (folder,) = package.parent.glob("wl1lab-kernels-*")
    if flaw == "linked":
        folder.symlink_to(folder.rename(folder.with_name("elsewhere")))
    elif flaw == "foreign":
        require(os.geteuid() == 0, "root")
        os.chown(folder, 12345, 12345)
    else:
        (folder if flaw == "open" else folder.parent).chmod(0o777)
    assert call(package, says("no folder can keep"), **nowhere(package)) == (1, False)


def test_compiling_leaves_numba_and_the_collector_as_they_were_even_if_it_fails(package):
    (package / "wrong.py").write_text(JIT + "@kernel\ndef g(): return 1.5 << 2")
    before = """import gc, pytest
from numba.core.errors import TypingError
from numba.core.types.functions import BaseFunction
from own import outer, wrong
state = lambda: (BaseFunction.get_call_type, gc.isenabled(), gc.get_freeze_count() > 0)
for prepare, kernel in (gc.enable, wrong.g), (gc.freeze, wrong.g), (gc.disable, outer.f):
    prepare()
    usual = state()
    if kernel is wrong.g:
        pytest.raises(TypingError, kernel).match("lshift")
    else:
        kernel()
    assert state() == usual
"""
    assert call(package, before) == (1, False)
