"""Runs the member that the arguments describe, and reports how it ended."""

import importlib
import logging
import os
import sys

from program import Program

MODULES = {
    "kafka-python": "kafka_python_member",
    "aiokafka": "aiokafka_member",
    "confluent-kafka": "confluent_member",
}


def main():
    program = Program()
    try:
        program.start(sys.argv[1:])
        importlib.import_module(MODULES[program.settings.client]).run(program)
    except Exception as error:
        logging.exception("the consumer cannot go on")
        program.emit("fatal", error=f"{type(error).__name__}: {error}")
        return 1
    program.emit("stopped")
    return 0


if __name__ == "__main__":
    # The thread that reads commands holds standard input, which a normal exit would close.
    os._exit(main())
