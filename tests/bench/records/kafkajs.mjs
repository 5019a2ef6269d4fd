import { Kafka, logLevel } from 'kafkajs'
import { attach } from 'stickyrack/kafkajs'
import { add, args, measured } from './meter.mjs'

const kafka = new Kafka({ brokers: args.brokers, logLevel: logLevel.NOTHING })
const consumer = kafka.consumer({ groupId: args.groupId })
if (args.side === 'stickyrack') attach(consumer)

await consumer.connect()
await consumer.subscribe({ topics: [args.topic], fromBeginning: true })
await consumer.run(
  args.mode === 'record'
    ? { eachMessage: async () => add(1) }
    : { eachBatch: async ({ batch }) => add(batch.messages.length) },
)
const line = await measured
await consumer.disconnect()
console.log(line)
