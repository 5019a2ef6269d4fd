"""An aiokafka member with a broken handover, to prove that the checker catches one.

Run with stock=true strategy=roundrobin, it leads a cooperative group and deals partitions out
at once, whoever still holds them.
"""

import os

import aiokafka_member
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from main import main


class RecklessAssignor(RoundRobinPartitionAssignor):
    name = "cooperative-sticky"


if __name__ == "__main__":
    aiokafka_member.ASSIGNORS["roundrobin"] = RecklessAssignor
    os._exit(main())
