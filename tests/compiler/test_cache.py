import os
import subprocess
import sys

import pytest

from legged_rl.compiler import cache


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """The keys that had to be built, when asked for through `ask`."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return []


def ask(key, builds):
    assert cache.cached(key, lambda: builds.append(key) or f"code for {key}".encode()) == f"code for {key}".encode()


def test_each_key_is_built_once_in_a_folder_that_only_the_user_can_write(builds):
    for key in "abab":
        ask(key, builds)
    assert builds == ["a", "b"]
    assert cache.folder().stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    "damage",
    [lambda own, other: b"", lambda own, other: own[:-1], lambda own, other: own[:-1] + b"?", lambda own, other: other],
)
def test_a_damaged_entry_costs_one_more_build(damage, builds):
    ask("a", builds)
    (entry,) = cache.folder().iterdir()
    ask("b", builds)
    (other,) = set(cache.folder().iterdir()) - {entry}
    entry.write_bytes(damage(entry.read_bytes(), other.read_bytes()))
    for key in "aab":
        ask(key, builds)
    assert builds == ["a", "b", "a"]


def test_a_cache_that_cannot_be_written_costs_a_build_each_time(builds, tmp_path):
    (tmp_path / "legged-rl").touch()
    for key in "aa":
        ask(key, builds)
    assert builds == ["a", "a"]


def test_the_entries_that_were_used_longest_ago_make_room(builds, monkeypatch):
    monkeypatch.setattr(cache, "KEPT", 2)
    for key in "abacab":
        for entry in cache.folder().glob("*"):
            os.utime(entry, (0, entry.stat().st_mtime - 100))
        ask(key, builds)
    assert builds == ["a", "b", "c", "b"]


RACE = """
import runpy, sys
cache = runpy.run_path(sys.argv[1])  # without torch
for key in range(300):
    assert cache["cached"](str(key), lambda: bytes([key % 256]) * 100_000) == bytes([key % 256]) * 100_000
"""


@pytest.mark.slow
def test_processes_that_fill_and_prune_it_at_once_each_get_whole_code(builds):
    racers = [subprocess.Popen([sys.executable, "-c", RACE, cache.__file__]) for _ in range(3)]
    assert [racer.wait() for racer in racers] == [0] * 3
    assert all(entry.stat().st_size == 100_032 for entry in cache.folder().iterdir())
