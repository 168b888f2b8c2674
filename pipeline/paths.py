"""Where stores and results may be put."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

from .errors import SweepError

ADDRESS = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+(:/|::)")  # A Path has one slash where a URL had two.


def local_path(given: Any) -> Path:
    """The path of a store or an output, which must not be taken for a folder named ``s3:``."""
    if not isinstance(given, str | PathLike) or ADDRESS.match(str(given).strip()):
        raise SweepError(
            f"{given!s:.200} is not a local path. A store needs a file system with locks: give a "
            "folder here or on a mounted disk, and copy it to or from object storage yourself"
        )
    return Path(given).expanduser()
