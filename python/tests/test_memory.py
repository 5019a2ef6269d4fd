"""The limits under a memory cap, and leaks. Each case has a process of its own."""

import subprocess
import sys

import pytest

PRELUDE = """
import itertools, resource
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
from stickyrack import Assignor, InvalidInputError, LimitExceededError, assign
names = [f"a-topic-with-a-long-name-{number}" for number in range(501)]
wide = Assignor().subscription(names)
"""


def run(program):
    done = subprocess.run([sys.executable, "-c", PRELUDE + program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("call", "limit"),
    [
        ("assign({'topics': {'t': 2**40}, 'members': []})", "10,000,000 partitions"),
        ("assign({'topics': {'t': 10**7, 'u': 1}, 'members': []})", "10,000,000 partitions"),
        (
            "assign({'topics': {}, 'members': [{'id': 'a', 'topics': []}] * 100_001})",
            "100,000 members",
        ),
        (
            "assign({'topics': {}, 'members': [{'id': 'a', 'topics': names}] * 100_000})",
            "50,000,000 subscriptions",
        ),
        ("Assignor().assign([], {'t': 2**40})", "10,000,000 partitions"),
        ("Assignor().assign([], {'t': [[1, 2, 3]] * 10_000_001})", "10,000,000 partitions"),
        (
            "Assignor().assign(((str(n), wide, None) for n in itertools.count()), {})",
            "100,000 members",
        ),
        (
            "Assignor().assign(((str(n), wide, None) for n in range(100_000)), {})",
            "50,000,000 subscriptions",
        ),
    ],
)
def test_a_limit_is_refused_by_name_within_a_gibibyte(call, limit):
    assert limit in run(f"try: {call}\nexcept LimitExceededError as error: print(error)")


ROUNDS = """
import sys
kept = Assignor()
group = {"topics": {"t": 2}, "members": [{"id": "a", "topics": ["t"]}]}

def ten_calls(number):
    member = Assignor(weight=200)
    subscription = member.subscription(["t"], rack="a", owned=[("t", 0)])
    kept.subscribed_topics([subscription])
    given = kept.assign([(f"m{number}", subscription, None)], {"t": [[1], [1]]}, {1: "a"})
    member.on_assignment(number, given[f"m{number}"])
    member.must_rejoin()
    kept.stats()
    assign(group)
    for bad in (b"\\0", None):
        try: member.on_assignment(number, bad)
        except InvalidInputError: pass

def usage_after(rounds):
    for number in range(rounds):
        ten_calls(number)
    with open("/proc/self/statm") as file:
        resident_kib = int(file.read().split()[1]) * resource.getpagesize() // 1024
    return resident_kib, sys.getallocatedblocks()

print(*usage_after(2000), *usage_after(100_000))
"""


def test_a_million_calls_leak_nothing():
    warm_kib, warm_blocks, end_kib, end_blocks = map(int, run(ROUNDS).split())
    # The smallest allocation, leaked once a round, would come to 3 MB or 100,000 blocks.
    assert end_kib - warm_kib < 1024
    assert end_blocks - warm_blocks < 1000
