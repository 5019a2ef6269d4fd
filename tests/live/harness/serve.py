"""Keeps a cluster up until Ctrl-C, for test runs to share: ci/steps/live serve."""

import argparse
import contextlib
import signal

from harness.plugin import brokers_with_plugin


def main() -> None:
    parser = argparse.ArgumentParser(prog="ci/steps/live serve", description=__doc__)
    parser.add_argument("--brokers", type=int, choices=(1, 3), default=3)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    settings = dict(setting.split("=", 1) for setting in args.set)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        contextlib.suppress(KeyboardInterrupt),
        brokers_with_plugin(args.brokers, settings=settings) as brokers,
    ):
        print(f"# logs: {brokers.log(1).parent}")
        print(f"export STICKYRACK_BOOTSTRAP={brokers.bootstrap}", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
