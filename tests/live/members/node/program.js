// What the two Node members share: arguments, events and commands.
const { writeSync } = require('node:fs')
const { createInterface } = require('node:readline')
const { setTimeout: sleep } = require('node:timers/promises')

const DEFAULTS = {
  client: undefined,
  bootstrap: undefined,
  group: undefined,
  topics: undefined,
  name: undefined,
  strategy: undefined,
  stock: 'false',
  migrating: 'false',
  stock_strategy: undefined,
  rack: undefined,
  instance_id: undefined,
  locality: undefined,
  spread: undefined,
  weight: undefined,
  host: undefined,
  group_file: undefined,
  protocol: 'classic',
  remote_assignor: undefined,
  session_ms: 30000,
  heartbeat_ms: undefined,
  rebalance_ms: 60000,
  metadata_ms: 2000,
  fetch_wait_ms: 200,
  commit: 'auto',
  commit_ms: undefined,
  process_ms: 0,
  revoke_ms: 0,
  workers: undefined,
  order: undefined,
  stuck_key: undefined,
  isolation: undefined,
  balance: undefined,
  costs: undefined,
  load_window_ms: undefined,
}

const args = { ...DEFAULTS }
let stallMs = 0

function emit(event, fields) {
  writeSync(1, `${JSON.stringify({ event, t: Date.now(), ...fields })}\n`)
}

function fatal(error) {
  console.error(error)
  emit('fatal', { error: `${error.name}: ${error.message}` })
  process.exit(1)
}

function check(isHonoured, what) {
  if (!isHonoured) fatal(new Error(`this member cannot honour ${what}`))
}

function readArguments(extraDefaults) {
  Object.assign(args, extraDefaults)
  for (const argument of process.argv.slice(2)) {
    const [, key, value] = argument.match(/^([^=]*)=?(.*)$/s)
    check(key in args, argument)
    const isNumber = typeof args[key] === 'number' || /_ms$|^weight$|^workers$/.test(key)
    args[key] = isNumber ? Number(value) : value
  }
  args.bootstrap = args.bootstrap.split(',')
  args.topics = args.topics.split(',')
  args.stock = args.stock === 'true'
  args.migrating = args.migrating === 'true'
  check([undefined, 'read_committed', 'read_uncommitted'].includes(args.isolation), args.isolation)
  if (args.workers === undefined)
    check(args.order === undefined && args.stuck_key === undefined, 'that without workers')
  else check(!args.stock && args.commit === 'auto', 'workers with stock or commit=manual')
  return args
}

const pairs = (topics) =>
  topics.flatMap(({ topic, partitions }) => partitions.map((p) => [topic, p]))

function log(line) {
  console.error(line)
  if (/^stickyrack\b.*\bmoved\b/.test(line)) emit('led', { line })
}

/** The offsets that were processed and are still to commit. `commit` takes a list of them. */
class Progress {
  #next = new Map()
  #commit
  #last = Promise.resolve()

  constructor(commit) {
    this.#commit = commit
    if (args.commit === 'manual') setInterval(() => this.commit(), args.commit_ms ?? 1000)
  }

  async process(topic, partition, offset) {
    const ms = args.process_ms + stallMs
    stallMs = 0
    if (ms > 0) await sleep(ms)
    emit('record', { topic, partition, offset })
    if (args.commit === 'manual')
      this.#next.set(`${topic} ${partition}`, [topic, partition, offset + 1])
  }

  commit() {
    this.#last = this.#last.then(async () => {
      const entries = [...this.#next]
      if (entries.length === 0) return
      const offsets = entries.map(([, offset]) => offset)
      try {
        await this.#commit(offsets)
      } catch (error) {
        return console.error(`commit failed: ${error.message}`)
      }
      emit('committed', { offsets })
      for (const [key, offset] of entries)
        if (this.#next.get(key) === offset) this.#next.delete(key)
    })
    return this.#last
  }

  forget(partitions) {
    for (const [topic, partition] of partitions) this.#next.delete(`${topic} ${partition}`)
  }
}

/** The workers' handler. */
async function work(topic, partition, offset, rawKey) {
  const [began, key] = [Date.now(), rawKey?.toString() ?? null]
  if (key === args.stuck_key) await new Promise(() => {})
  if (args.process_ms > 0) await sleep(args.process_ms)
  emit('record', { topic, partition, offset: Number(offset), key, began })
}

const workerOptions = () => ({ concurrency: args.workers, order: args.order })

function loadOptions() {
  const costs = args.costs?.split(',').map((entry) => entry.split(':'))
  return {
    balance: args.balance,
    costs: costs && Object.fromEntries(costs.map(([topic, cost]) => [topic, Number(cost)])),
    loadWindowMs: args.load_window_ms,
  }
}

/** The options of `attach` that both clients take. */
function attachOptions(progress) {
  const { strategy, locality, spread, weight, host, migrating, group_file: groupFile } = args
  return {
    ...{ strategy, locality, spread, weight, host, migrating, groupFile },
    ...loadOptions(),
    onPartitionsAssigned: (topics) => emit('assigned', { partitions: pairs(topics) }),
    async onPartitionsRevoked(topics) {
      const partitions = pairs(topics)
      emit('revoking', { partitions })
      if (args.revoke_ms > 0) await sleep(args.revoke_ms)
      await progress.commit()
      progress.forget(partitions)
      emit('revoked', { partitions })
    },
    onPartitionsLost(topics) {
      progress.forget(pairs(topics))
      emit('lost', { partitions: pairs(topics) })
    },
  }
}

/** For a client with no callbacks: a function that reports how each new assignment differs. */
function derivedEvents(onRevoked) {
  let held = new Map()
  return (topics) => {
    const now = new Map(pairs(topics).map((pair) => [pair.join(' '), pair]))
    const only = (a, b) => [...a].filter(([key]) => !b.has(key)).map(([, pair]) => pair)
    const [revoked, assigned] = [only(held, now), only(now, held)]
    held = now
    if (revoked.length > 0) {
      emit('revoking', { partitions: revoked })
      onRevoked?.(revoked)
      emit('revoked', { partitions: revoked })
    }
    if (assigned.length > 0) emit('assigned', { partitions: assigned })
  }
}

/** Obeys signals and standard input. `commands` adds to the contract's. */
function obey({ stop, stats, retire, commands }) {
  const handlers = {
    stats: () => emit('stats', { stats: stats() }),
    retire: () => retire().then(stopOnce, fatal),
    revoke_ms: (ms) => Object.assign(args, { revoke_ms: Number(ms) }),
    process_ms: (ms) => Object.assign(args, { process_ms: Number(ms) }),
    stall(ms) {
      stallMs = Number(ms)
    },
    ...commands,
  }
  let isStopping = false
  const stopOnce = () => {
    if (isStopping) return
    isStopping = true
    stop().then(() => {
      emit('stopped')
      process.exit(0)
    }, fatal)
  }
  process.on('SIGTERM', stopOnce).on('uncaughtException', fatal)
  createInterface({ input: process.stdin })
    .on('close', stopOnce)
    .on('line', (line) => {
      const [command, ...words] = line.split(' ')
      handlers[command](...words)
    })
}

module.exports = {
  attachOptions,
  check,
  derivedEvents,
  emit,
  fatal,
  log,
  obey,
  Progress,
  readArguments,
  work,
  workerOptions,
}
