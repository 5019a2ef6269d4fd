import { Consumer } from '@platformatic/kafka'
import { attach, runWorkers } from 'stickyrack/platformatic'
import { args, handle, timeSerial } from './pace.mjs'

await timeSerial()
const { brokers: bootstrapBrokers, groupId, topic, concurrency } = args
const consumer = new Consumer({ clientId: 'bench', groupId, bootstrapBrokers })
attach(consumer, { logger: { info() {}, warn() {} } })
await runWorkers(consumer, handle, {
  topics: [topic],
  mode: 'committed',
  fallbackMode: 'earliest',
  concurrency,
})
