"""The insides of `stickyrack.kafka_python`.

`Driver` and all that it calls run on the client's IO thread, which alone gives the member events.
So a signal or a `KeyboardInterrupt` never cuts a step of the member short. `Reader` and `Chores`
run on the application's thread, which alone changes what `assignment()` shows.
"""
