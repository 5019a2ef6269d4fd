// An application with four consumers and both metrics libraries, for test_node.py.
// It prints its pages' addresses, and closes one consumer of each client at a line on standard input.
const { once } = require('node:events')
const { createServer } = require('node:http')
const { metrics } = require('@opentelemetry/api')
const { PrometheusExporter } = require('@opentelemetry/exporter-prometheus')
const { MeterProvider } = require('@opentelemetry/sdk-metrics')
const { Consumer } = require('@platformatic/kafka')
const { Kafka } = require('kafkajs')
const client = require('prom-client')
const forKafkajs = require('stickyrack/kafkajs')
const { registerOpenTelemetry, registerPrometheus } = require('stickyrack/metrics')
const forPlatformatic = require('stickyrack/platformatic')

const [bootstrap, groupId, topic] = process.argv.slice(2)
const brokers = bootstrap.split(',')

async function startKafkajs() {
  const kafka = new Kafka({ clientId: 'kafkajs', brokers, connectionTimeout: 10_000, logLevel: 0 })
  const consumer = kafka.consumer({ groupId, rackId: 'nowhere' })
  forKafkajs.attach(consumer)
  await consumer.subscribe({ topics: [topic] })
  await consumer.run({ eachMessage: async () => {} })
  return () => consumer.disconnect()
}

async function startPlatformatic() {
  const consumer = new Consumer({ clientId: 'platformatic', groupId, bootstrapBrokers: brokers })
  forPlatformatic.attach(consumer)
  ;(await consumer.consume({ topics: [topic] })).resume()
  return () => consumer.close(true)
}

async function serve(handle) {
  const server = createServer(handle).listen(0, '127.0.0.1')
  await once(server, 'listening')
  return `http://127.0.0.1:${server.address().port}/metrics`
}

async function main() {
  const exporter = new PrometheusExporter({ preventServerStart: true })
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [exporter] }))
  registerOpenTelemetry(metrics)
  registerPrometheus(client)
  const pages = await Promise.all([
    serve(async (_, response) => response.end(await client.register.metrics())),
    serve((request, response) => exporter.getMetricsRequestHandler(request, response)),
  ])
  await startKafkajs()
  await startPlatformatic()
  const closers = [await startKafkajs(), await startPlatformatic()]
  console.log(JSON.stringify(pages))
  await once(process.stdin, 'data')
  await Promise.all(closers.map((close) => close()))
}

main()
