"""Parameters that several test files share."""

import pytest
from harness.member import CLIENTS


def in_ci(*chosen, of=CLIENTS):
    """Every client, for a rule that the core owns: ci/test runs these, and the others are long."""
    return [pytest.param(each, marks=() if each in chosen else pytest.mark.long) for each in of]
