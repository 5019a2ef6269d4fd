"""A loopback proxy between members and brokers, which breaks their network on request."""

from harness.proxy.control import Proxy
from harness.proxy.messages import Exchange

__all__ = ["Exchange", "Proxy"]
