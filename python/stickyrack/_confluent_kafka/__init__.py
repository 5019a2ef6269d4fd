"""confluent-kafka on the member: librdkafka fetches what the native runner's member is given.

`Consumer.poll` takes the next of `Inbox.buffer` while `Inbox.calm_until` lies ahead. librdkafka
gives records in bulk for a third of the cost of single ones, and that pays for the Python in
between. Otherwise `Reader` does the member's `Chores`, and has `Fetcher` fill the buffer. `Ledger`
has the offsets, and `Relay` is the thread for all that need not wait for a poll.
"""
