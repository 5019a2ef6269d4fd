"""The metrics of every attached consumer in this process. The core defines them."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from . import _native, _roster

if TYPE_CHECKING:
    from opentelemetry.metrics import CallbackOptions, MeterProvider, Observation
    from prometheus_client import CollectorRegistry, Metric

__all__ = ["register_opentelemetry", "register_prometheus"]

_COUNTER = "_total"


def register_prometheus(registry: CollectorRegistry | None = None) -> None:
    """Adds them to this registry of prometheus_client's, or to its default one. Call it once."""
    from prometheus_client import REGISTRY

    (REGISTRY if registry is None else registry).register(_Collector())


def register_opentelemetry(meter_provider: MeterProvider | None = None) -> None:
    """Adds them to this meter provider, or to the global one. Call it once."""
    from opentelemetry.metrics import Observation, get_meter

    def observe(wanted: str, _: CallbackOptions) -> list[Observation]:
        found = _roster.samples()
        return [Observation(value, labels) for name, labels, value in found if name == wanted]

    meter = get_meter("stickyrack", _native.VERSION, meter_provider)
    for name, description in _descriptions().items():
        callbacks = [functools.partial(observe, name)]
        if name.endswith(_COUNTER):
            meter.create_observable_counter(name, callbacks, description=description)
        else:
            meter.create_observable_gauge(name, callbacks, description=description)


class _Collector:
    def describe(self) -> list[Metric]:
        return list(self._families().values())

    def collect(self) -> list[Metric]:
        families = self._families()
        for name, labels, value in _roster.samples():
            families[name].add_sample(name, labels, value)
        return list(families.values())

    def _families(self) -> dict[str, Metric]:
        from prometheus_client import Metric

        return {
            name: Metric(
                name.removesuffix(_COUNTER), text, "counter" if name.endswith(_COUNTER) else "gauge"
            )
            for name, text in _descriptions().items()
        }


def _descriptions() -> dict[str, str]:
    return {name: text for name, text, _, _ in _native.Member({}).metrics(0)}
