// What needs no broker. tests/live/test_node.py scrapes running consumers.
const assert = require('node:assert/strict')
const { test } = require('node:test')
const client = require('prom-client')
const { registerOpenTelemetry, registerPrometheus } = require('stickyrack/metrics')
const { refuses } = require('./support.js')

test('a registry that is given gets the metrics, and the default one does not', async () => {
  const registry = new client.Registry()
  registerPrometheus(client, registry)
  assert.match(await registry.metrics(), /^# TYPE stickyrack_rebalances_total counter$/m)
  assert.deepEqual(client.register.getMetricsAsArray(), [])
})

test('anything but the library is refused', () => {
  refuses(() => registerPrometheus(client.register), 'invalid_input', /module prom-client/)
  refuses(() => registerOpenTelemetry(), 'invalid_input', /MeterProvider/)
})
