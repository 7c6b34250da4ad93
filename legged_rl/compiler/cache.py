"""Compiled code, kept between runs in the user's own cache folder. It is never read from a run folder."""

import hashlib
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

KEPT = 1024  # entries, of under 1 MB each. Those that were used longest ago go first
CHECKSUM_BYTES = hashlib.sha256().digest_size


def folder() -> Path:
    return platformdirs.user_cache_path("legged-rl") / "kernels"


def cached(key: str, build: Callable[[], bytes]) -> bytes:
    """What `build` gave for this key before, or gives now. `key` must hold all that the result depends on.

    An entry takes its name only once it is whole, so processes need no lock. One that is damaged is built again.
    """
    path = folder() / hashlib.sha256(key.encode()).hexdigest()
    with suppress(OSError):
        content = path.read_bytes()
        if content[:CHECKSUM_BYTES] == _checksum(path, code := content[CHECKSUM_BYTES:]):
            with suppress(OSError):
                path.touch()
            return code
    code = build()
    with suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            partial = Path(scratch) / path.name
            partial.write_bytes(_checksum(path, code) + code)
            partial.replace(path)
        if len(entries := list(path.parent.iterdir())) > KEPT:
            for entry in sorted(filter(Path.is_file, entries), key=lambda entry: entry.stat().st_mtime)[:-KEPT]:
                entry.unlink()
    return code


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()
