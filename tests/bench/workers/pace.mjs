// What the Node programs of `ci/bench workers` share: their arguments, the handler and the count.
import { setTimeout as sleep } from 'node:timers/promises'

const SERIAL_CALLS = 25
const WARM_MS = 1000
const [bootstrap, topic, groupId, ...numbers] = process.argv.slice(2)
const [concurrency, handlerMs, seconds, backlog] = numbers.map(Number)

export const args = { brokers: bootstrap.split(','), topic, groupId, concurrency }

let count = 0

export async function handle() {
  await sleep(handlerMs)
  count++
}

async function wait(ms, most) {
  const until = performance.now() + ms
  while (performance.now() < until && count < most) await sleep(10)
  return [count, performance.now()]
}

async function report(serial) {
  await wait(Number.POSITIVE_INFINITY, 1)
  const [first, began] = await wait(WARM_MS, backlog / 4)
  const [last, ended] = await wait(1000 * seconds, backlog)
  const rate = (1000 * (last - first)) / (ended - began)
  console.log(JSON.stringify({ records_a_second: rate, serial_a_second: serial }))
}

/** A program awaits this, and then runs its workers until it is killed. */
export async function timeSerial() {
  const began = performance.now()
  while (count < SERIAL_CALLS) await handle()
  count = 0
  report((1000 * SERIAL_CALLS) / (performance.now() - began))
}
