// The library has no batches. Its fastest way to read is a `data` listener, which stands for them.
import { Consumer } from '@platformatic/kafka'
import { attach } from 'stickyrack/platformatic'
import { add, args, measured } from './meter.mjs'

const { brokers: bootstrapBrokers, groupId, topic } = args
const consumer = new Consumer({ clientId: 'bench', groupId, bootstrapBrokers })
if (args.side === 'stickyrack') attach(consumer, { logger: { info() {}, warn() {} } })

const stream = await consumer.consume({
  topics: [topic],
  mode: 'committed',
  fallbackMode: 'earliest',
})

async function iterate() {
  for await (const _ of stream) add(1)
}

const reading = args.mode === 'record' ? iterate() : stream.on('data', () => add(1))
const line = await measured
await consumer.close(true)
await reading
console.log(line)
