import lcm
import pytest


@pytest.fixture(autouse=True)
def urls(monkeypatch):
    """Those that LCM was asked to open. A datagram to a real bridge moves a robot, so only memory may be opened."""
    opened, real = [], lcm.LCM

    def only_in_memory(url):
        opened.append(url)
        assert url == "memq://"
        return real(url)

    monkeypatch.setattr(lcm, "LCM", only_in_memory)
    return opened
