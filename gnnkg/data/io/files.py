"""Files, compressed files and archive members, with a limit on their decompressed size."""

import bz2
import contextlib
import dataclasses
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any, override

from gnnkg.errors import InputError

MAX_DECOMPRESSED_BYTES = 2**33
MAX_COMPRESSION_RATIO = 500  # real triples compress 5 to 50 times
RATIO_EXEMPT_BYTES = 2**25
DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
LFS_POINTER_PREFIX = b"version https://git-lfs.github.com/spec/"


@dataclasses.dataclass(frozen=True)
class File:
    """A file, or a member of a zip archive. A member is streamed, and never extracted to disk."""

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return str(self.path / self.member.lstrip("/") if self.member else self.path)

    @property
    def name(self) -> str:
        """The lowercase base name, without a compression suffix."""
        path = PurePosixPath((self.member or self.path.name).lower())
        return path.stem if path.suffix in DECOMPRESSORS else path.name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def stem(self) -> str:
        return self.name.partition(".")[0]

    def read_bytes(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the decompressed content."""
        try:
            with contextlib.ExitStack() as stack:
                compressed_size = self.path.stat().st_size
                stream: Any
                if self.member:
                    archive = stack.enter_context(zipfile.ZipFile(self.path))
                    stream = stack.enter_context(archive.open(self.member))
                    self.require_size_within_limit(archive.getinfo(self.member).file_size, compressed_size)
                else:
                    stream = stack.enter_context(self.path.open("rb"))
                if stream.peek(len(LFS_POINTER_PREFIX)).startswith(LFS_POINTER_PREFIX):
                    raise InputError(f"{self} is a Git LFS pointer, not the data. Fetch the data with: git lfs pull")
                if decompress := DECOMPRESSORS.get(Path(str(self)).suffix.lower()):
                    stream = io.BufferedReader(_SizeLimitedStream(decompress(stream), self, compressed_size), 2**20)
                yield stream
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, RuntimeError) as error:
            raise InputError(f"{self} cannot be read: {getattr(error, 'strerror', None) or error}") from error

    def require_size_within_limit(self, decompressed_size: int, compressed_size: int) -> None:
        max_size = min(MAX_DECOMPRESSED_BYTES, max(RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO * compressed_size))
        if decompressed_size > max_size:
            raise InputError(
                f"{self} exceeds the decompression limit of {MAX_DECOMPRESSED_BYTES >> 30} GiB or "
                f"{MAX_COMPRESSION_RATIO} times its size. If you trust it, decompress it first."
            )


class _SizeLimitedStream(io.RawIOBase):
    """Counts decompressed bytes, as a compressed stream has no reliable size field."""

    def __init__(self, stream: io.BufferedIOBase, file: File, compressed_size: int) -> None:
        self.stream = stream
        self.file = file
        self.compressed_size = compressed_size

    @override
    def readable(self) -> bool:
        return True

    @override
    def readinto(self, buffer: Any) -> int:
        byte_count = self.stream.readinto(buffer)
        self.file.require_size_within_limit(self.stream.tell(), self.compressed_size)
        return byte_count


def list_files(path: Path) -> list[File]:
    """List the visible files of a directory or zip archive, or the file at `path` itself."""
    if path.is_dir():
        files = [File(child) for child in sorted(path.iterdir()) if child.is_file()]
    elif path.suffix.lower() == ".zip":
        with File(path).open() as stream:
            files = [File(path, name) for name in zipfile.ZipFile(stream).namelist() if not name.endswith("/")]
    else:
        return [File(path)]
    return [file for file in files if not file.name.startswith((".", "~$"))]
