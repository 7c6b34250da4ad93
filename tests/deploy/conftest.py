import re

import lcm
import pytest

from legged_rl.deploy.command import ON_LOOPBACK
from legged_rl.deploy.links.dds import Dds


@pytest.fixture(autouse=True)
def urls(monkeypatch):
    """Those that were opened. A datagram to a real robot moves it, so only memory and loopback may be."""
    opened, real_lcm, real_dds = [], lcm.LCM, Dds.__init__

    def checked(url):
        opened.append(url)
        assert url == "memq://" or re.fullmatch(ON_LOOPBACK, url)
        return url

    monkeypatch.setattr(lcm, "LCM", lambda url: real_lcm(checked(url)))
    monkeypatch.setattr(Dds, "__init__", lambda self, url, topics: real_dds(self, checked(url), topics))
    return opened
