"""Run and study directories: versioned, locked, and written atomically."""

import contextlib
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pydantic

from gnnkg.config.schema import describe_validation_error
from gnnkg.errors import InputError

FORMAT_VERSION = 3
LOCK_FILE = ".lock"
PARTIAL_SUFFIX = ".partial"


class ArtifactDirectory:
    """The directory of a run, study or search. Its manifest, `<artifact_type>.json`, holds the format version."""

    def __init__(self, path: str | Path, artifact_type: str) -> None:
        self.path = Path(path).expanduser()
        self.artifact_type = artifact_type
        self.manifest_name = f"{artifact_type}.json"

    def has_file(self, name: str) -> bool:
        return (self.path / name).exists()

    def has_manifest(self) -> bool:
        return self.has_file(self.manifest_name)

    def read_manifest(self) -> dict[str, Any]:
        """Read the manifest as it is stored, after checking its format version."""
        problem = f"{self.path} is not a {self.artifact_type} directory"
        if not self.has_manifest():
            raise InputError(f"{problem}: it has no {self.manifest_name}.")
        manifest = self.read_json(self.manifest_name)
        if not isinstance(manifest, dict) or not isinstance(manifest.get("format"), int):
            raise InputError(f"{problem}: its {self.manifest_name} is another program's.")
        if manifest["format"] > FORMAT_VERSION:
            raise InputError(f"{self.path} has format {manifest['format']}, from a newer gnnkg. Upgrade to open it.")
        return manifest

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        self.write_json(self.manifest_name, {"format": FORMAT_VERSION} | manifest)

    @contextlib.contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Lock the directory for writing, creating it if needed. Any other content at its path is an error."""
        import filelock

        if self.has_manifest():
            self.read_manifest()
        elif self.path.is_file() or any(not p.name.endswith((LOCK_FILE, PARTIAL_SUFFIX)) for p in self.path.glob("*")):
            raise InputError(
                f"{self.path} exists and is not a {self.artifact_type} directory. Choose another with --out."
            )
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / LOCK_FILE).acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(f"Another process is writing to {self.path}.") from None
        with lock:
            yield

    def write_json(self, name: str, value: Any, indent: int | None = 2) -> None:
        write_text(self.path / name, json.dumps(value, indent=indent, ensure_ascii=False) + "\n")

    def write_lines(self, name: str, records: Iterable[Any]) -> None:
        write_text(self.path / name, "".join(json.dumps(record) + "\n" for record in records))

    def write_tensors(self, name: str, tensors: dict[str, Any], metadata: Any = None) -> None:
        import safetensors.torch
        import torch

        copies = {key: torch.as_tensor(t).detach().to("cpu", copy=True).contiguous() for key, t in tensors.items()}
        # A single header entry, because safetensors writes several in no fixed order.
        header = {"checked": json.dumps([_compute_checksum(copies), metadata])}
        write_bytes(self.path / name, safetensors.torch.save(copies, header))

    def read_json(self, name: str) -> Any:
        with self._translate_read_errors(name):
            return json.loads((self.path / name).read_bytes())

    def read_lines(self, name: str) -> list[Any]:
        with self._translate_read_errors(name):
            return [json.loads(line) for line in (self.path / name).read_bytes().splitlines() if line.strip()]

    def read_tensors(self, name: str, device: Any = "cpu") -> tuple[dict[str, Any], Any]:
        """Read the tensors and metadata of `write_tensors`."""
        from safetensors import SafetensorError, safe_open

        with self._translate_read_errors(name, SafetensorError), safe_open(self.path / name, "pt") as file:
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
            header = file.metadata() or {}
            if "checked" in header:
                checksum, metadata = json.loads(header["checked"])
                if checksum != _compute_checksum(tensors):
                    raise ValueError("checksum mismatch")
            else:  # format 1
                metadata = json.loads(header["note"])
        return {key: tensor.to(device) for key, tensor in tensors.items()}, metadata

    def validate[M: pydantic.BaseModel](self, name: str, schema: type[M], content: Any) -> M:
        """Validate the content of the file `name`, or raise the error of a corrupted directory."""
        with self.translate_schema_errors(name):
            return schema.model_validate(content)

    @contextlib.contextmanager
    def translate_schema_errors(self, name: str) -> Iterator[None]:
        """Report errors from code that relies on the structure of the file `name` as corruption."""
        try:
            yield
        except pydantic.ValidationError as error:
            raise self.make_corruption_error(f"{name}: {describe_validation_error(error)}") from error
        except KeyError as error:
            raise self.make_corruption_error(f"{name}: missing key {error}") from error
        except (TypeError, AttributeError, IndexError) as error:
            raise self.make_corruption_error(f"{name}: {error}") from error

    def make_corruption_error(self, cause: str) -> InputError:
        return InputError(f"The {self.artifact_type} in {self.path} is corrupted: {cause}. Restore or recreate it.")

    @contextlib.contextmanager
    def _translate_read_errors(self, name: str, error_type: type[Exception] = ValueError) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            raise self.make_corruption_error(f"{name} is missing") from error
        except (ValueError, KeyError, error_type) as error:
            raise self.make_corruption_error(f"{name} cannot be read ({error})") from error


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: Path, content: bytes) -> None:
    """Write atomically: after a crash, `path` has either its old or its new content."""
    partial_path = path.with_name(f".{path.name}.gnnkg{PARTIAL_SUFFIX}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial_path.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial_path.unlink(missing_ok=True)


def _compute_checksum(tensors: dict[str, Any]) -> str:
    checksum = 0
    for key in sorted(tensors):
        checksum = zlib.crc32(tensors[key].reshape(-1).numpy(), checksum)
    return f"{checksum:08x}"
