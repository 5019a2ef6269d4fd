// What the Node readers of `ci/bench records` share: their arguments, and the count.
const [bootstrap, topic, groupId, side, mode, warm, count] = process.argv.slice(2)

export const args = { brokers: bootstrap.split(','), topic, groupId, side, mode }

let records = 0
let nextReading = Number(warm)
let first
let finish

/** Resolves with the line to print, once enough records have been counted. */
export const measured = new Promise((resolve) => {
  finish = resolve
})

export function add(more) {
  records += more
  if (records < nextReading) return
  if (first) {
    const { user, system } = process.cpuUsage(first.cpu)
    finish(JSON.stringify({ records: records - first.records, cpu_seconds: (user + system) / 1e6 }))
    nextReading = Number.POSITIVE_INFINITY
  } else {
    first = { records, cpu: process.cpuUsage() }
    nextReading += Number(count)
  }
}
