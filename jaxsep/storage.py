"""Where files go, and writing them so that they are whole or absent."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs
from etils import epath

from jaxsep.errors import UserError, import_extra

PathLike = str | os.PathLike[str]


def cache_folder(name: str) -> Path:
    """A folder for things that can be computed again, under $JAXSEP_CACHE or the user's cache."""
    folder = Path(os.environ.get("JAXSEP_CACHE") or platformdirs.user_cache_dir("jaxsep")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def scratch_file(folder: Path) -> Iterator[Path]:
    """A hidden name in `folder`. Whatever still has that name afterwards is deleted."""
    folder.mkdir(parents=True, exist_ok=True)
    scratch = folder / f".{uuid.uuid4().hex}.partial"
    try:
        yield scratch
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A scratch file that becomes `path` if the block succeeds."""
    with scratch_file(Path(path).parent) as scratch:
        yield scratch
        scratch.replace(path)


def is_remote(path: PathLike) -> bool:
    return "://" in os.fspath(path)


def locate(path: PathLike) -> epath.Path:
    """A data or run folder: local and absolute, or gs://."""
    if not is_remote(path):
        return epath.Path(Path(path).expanduser().resolve())
    if not os.fspath(path).startswith("gs://"):
        raise UserError(f"{path} is neither a local path nor a gs:// one")
    import_extra("gcsfs", "gcs", "A gs:// path")
    return epath.Path(path)


def write_whole(path: Path | epath.Path, text: str) -> None:
    """Replace a local or remote text file, so that a reader sees the old text or the new."""
    if is_remote(path):
        path.write_text(text)  # an object appears only once its upload is complete
    else:
        with atomic(path) as scratch:
            scratch.write_text(text, encoding="utf-8")


def save_figure(figure: Any, path: Path) -> None:
    """Write a Matplotlib figure in the format that its name asks for."""
    if (kind := path.suffix.lower()[1:]) not in ("png", "svg", "pdf"):
        raise UserError(f"{path} should end in .png, .svg or .pdf")
    with atomic(path) as scratch:
        figure.savefig(scratch, format=kind, dpi=110)


def check_version(what: object, version: object, newest: int) -> None:
    if str(version) not in map(str, range(1, newest + 1)):
        raise UserError(
            f"{what} has format version {version!s:.20}, newer than this release's {newest}; upgrade jaxsep"
        )
