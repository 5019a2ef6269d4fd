// The metrics of every attached consumer in this process. The core defines them. The application
// passes its own copy of each library, so this package depends on neither.
import './unbundled.js'
import { refuse } from './checks.js'
import { type Reading, readAll } from './group/roster.js'
import { addon, call, VERSION } from './native.js'

type Labels = Record<string, string>

interface PrometheusMetric {
  reset(): void
  inc(labels: Labels, value: number): void
}

type PrometheusClass<Registry> = new (configuration: {
  name: string
  help: string
  labelNames: string[]
  registers?: Registry[]
  collect(): void
}) => PrometheusMetric

/** The module `prom-client`. */
export interface PromClient<Registry> {
  Counter: PrometheusClass<Registry>
  Gauge: PrometheusClass<Registry>
}

type CreateObservable = (
  name: string,
  options: { description: string },
) => {
  addCallback(callback: (result: { observe(value: number, labels: Labels): void }) => void): void
}

/** `metrics` of `@opentelemetry/api`, or a `MeterProvider`. */
export interface MeterProvider {
  getMeter(
    name: string,
    version: string,
  ): { createObservableCounter: CreateObservable; createObservableGauge: CreateObservable }
}

function definitions() {
  const samples = call(() => new addon.RawGroupMember([]).metrics(0))
  const byName = new Map(samples.map((sample) => [sample.name, sample]))
  return Array.from(byName.values(), ({ name, help, cause, value }) => ({
    name,
    help,
    initial: value,
    isCounter: name.endsWith('_total'),
    labelNames: ['group', 'client_id', ...(cause ? ['cause'] : [])],
    read: () => readAll().filter((reading) => reading.name === name),
  }))
}

/** Adds the metrics to `registry`, or to prom-client's default one. Call it once. */
export function registerPrometheus<Registry>(
  client: PromClient<Registry>,
  registry?: Registry,
): void {
  if (typeof client?.Counter !== 'function' || typeof client.Gauge !== 'function')
    refuse('the first argument', 'the module prom-client', client)
  for (const { name, help, labelNames, isCounter, read } of definitions()) {
    const metric: PrometheusMetric = new (isCounter ? client.Counter : client.Gauge)({
      name,
      help,
      labelNames,
      ...(registry && { registers: [registry] }),
      collect() {
        metric.reset()
        for (const { labels, value } of read()) metric.inc(labels, value)
      },
    })
  }
}

/** Adds the metrics to a meter provider. Call it once, after the SDK has started. */
export function registerOpenTelemetry(provider: MeterProvider): void {
  if (typeof provider?.getMeter !== 'function')
    refuse('the argument', '`metrics` of @opentelemetry/api, or a MeterProvider', provider)
  const meter = provider.getMeter('stickyrack', VERSION)
  for (const { name, help: description, initial, isCounter, read } of definitions()) {
    const create = isCounter ? 'createObservableCounter' : 'createObservableGauge'
    let last: Reading[] = []
    meter[create](name, { description }).addCallback((result) => {
      // The SDK repeats a series' last value for ever, so a consumer that has stopped would seem to
      // hold its partitions still. For one that runs, the second observation replaces this one.
      if (!isCounter) for (const { labels } of last) result.observe(initial, labels)
      last = read()
      for (const { labels, value } of last) result.observe(value, labels)
    })
  }
}
