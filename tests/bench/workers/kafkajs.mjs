import { Kafka, logLevel } from 'kafkajs'
import { attach, runWorkers } from 'stickyrack/kafkajs'
import { args, handle, timeSerial } from './pace.mjs'

await timeSerial()
const kafka = new Kafka({ brokers: args.brokers, logLevel: logLevel.NOTHING })
const consumer = kafka.consumer({ groupId: args.groupId })
attach(consumer)
await consumer.connect()
await consumer.subscribe({ topics: [args.topic], fromBeginning: true })
await runWorkers(consumer, handle, { concurrency: args.concurrency })
