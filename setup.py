"""What pyproject.toml cannot say, because the repository's root is the package."""

import shutil
from contextlib import suppress
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

FOLDERS = ("analysis", "cluster", "pipeline", "solvers")


class BuildPy(build_py):
    def run(self):
        super().run()
        if self.editable_mode:
            with suppress(OSError):  # Without symbolic links, only type checkers lose.
                self.link_stubs()

    def link_stubs(self):
        """An editable install is an import hook, which type checkers cannot follow.

        So show them the source as a stub package, whose name Python itself cannot import.
        """
        stubs = Path("build/editable/wl1lab-stubs").absolute()
        shutil.rmtree(stubs, ignore_errors=True)
        stubs.mkdir(parents=True)
        for name in ("__init__.pyi", *FOLDERS):
            (stubs / name).symlink_to(Path(name).absolute())
        wheel = Path(self.get_finalized_command("install").install_lib)
        (wheel / "wl1lab-stubs.pth").write_text(f"{stubs.parent}\n", encoding="utf-8")


found = find_packages(include=[f"{folder}*" for folder in FOLDERS])
setup(packages=["wl1lab", *(f"wl1lab.{name}" for name in found)], cmdclass={"build_py": BuildPy})
