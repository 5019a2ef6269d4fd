// One process with four consumers, as a pod of a Spring application with concurrency=4 has.
// Usage: pod.js BOOTSTRAP GROUP TOPIC HOST
const { Kafka, logLevel } = require('kafkajs')
const { attach } = require('stickyrack/kafkajs')

const [bootstrap, groupId, topic, host] = process.argv.slice(2)
const kafka = new Kafka({ brokers: bootstrap.split(','), clientId: host, logLevel: logLevel.WARN })

async function consume() {
  const consumer = kafka.consumer({ groupId })
  attach(consumer, { host })
  await consumer.connect()
  await consumer.subscribe({ topic })
  await consumer.run({ eachMessage: async () => {} })
}

for (let thread = 0; thread < 4; thread++) consume()
process.stdin.on('end', () => process.exit()).resume()
