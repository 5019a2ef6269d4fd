"""librdkafka's statistics, with the offsets that it no longer keeps, and so the lag."""

import json

from .ledger import Ledger


def complete(text: str, ledger: Ledger, reads_committed: bool) -> str:
    statistics = json.loads(text)
    for spell in () if ledger.has_workers else ledger.all():
        topic, number = spell.key
        entry = statistics.get("topics", {}).get(topic, {}).get("partitions", {}).get(str(number))
        if entry is None:
            continue
        end = entry["ls_offset" if reads_committed else "hi_offset"]
        known = (
            ("committed_offset", "consumer_lag", max(spell.committed, spell.sent)),
            ("stored_offset", "consumer_lag_stored", spell.stored[2] if spell.stored else -1),
        )
        for name, lag, offset in known:
            if offset >= 0:
                entry[name], entry[lag] = offset, end - offset if end >= offset else -1
    return json.dumps(statistics)
