// What must never hurt the process: huge groups, a panic, worker threads and long use.
const assert = require('node:assert/strict')
const { execFileSync } = require('node:child_process')
const { once } = require('node:events')
const { test } = require('node:test')
const { Worker } = require('node:worker_threads')
const { assign } = require('stickyrack')
const { addon, call } = require('../dist/native.js')
const { ROOT, refuses } = require('./support.js')

const GIB_IN_KIB = 1024 * 1024

/** Runs a function in a new Node, and returns its result. V8 reserves addresses freely, hence -d. */
function underMemoryCap(work, ...args) {
  const code = `(${work})(require('stickyrack'), ...${JSON.stringify(args)})
    .then((result) => console.log(JSON.stringify(result)))`
  const command = [`ulimit -d ${GIB_IN_KIB} && exec "$@"`, 'sh', process.execPath, '--expose-gc']
  return JSON.parse(execFileSync('sh', ['-c', ...command, '-e', code], { cwd: ROOT }))
}

async function refusals({ assign, Assignor }, { members, topics, partitions, listed }) {
  const names = Array.from({ length: topics }, (_, n) => `topic-${n}`)
  const layout = listed ? Array(listed).fill(['az-a', 'az-b', 'az-c']) : partitions
  const ids = Array.from({ length: members }, (_, n) => `m${n}`)
  const group = (fields) => ({
    topics: Object.fromEntries(names.map((name) => [name, layout])),
    members: ids.map((id) => ({ id, ...fields })),
  })
  const subscription = new Assignor().subscription({ topics: names })
  const calls = [
    () => assign(group({ topics: names })),
    () => new Assignor().assign(group({ subscription })),
  ]
  return calls.map((work) => {
    try {
      return work() && 'accepted'
    } catch (error) {
      return `${error.code}: ${error.message}`
    }
  })
}

const TOO_LARGE = [
  ['100,000 members', { members: 100_001, topics: 1, partitions: 1 }],
  ['10,000,000 partitions', { members: 1, topics: 1, partitions: 10_000_001 }],
  ['10,000,000 partitions', { members: 1, topics: 1, partitions: 2 ** 32 + 1 }],
  ['10,000,000 partitions', { members: 1, topics: 1, partitions: 1e300 }],
  ['10,000,000 partitions', { members: 1, topics: 1000, listed: 100_000 }],
  ['50,000,000 subscriptions', { members: 100_000, topics: 501, partitions: 1 }],
  ['50,000,000 subscriptions', { members: 100_000, topics: 20_000, partitions: 1 }],
]
for (const [limit, shape] of TOO_LARGE) {
  test(`${JSON.stringify(shape)} is refused within 1 GiB`, () => {
    for (const refusal of underMemoryCap(refusals, shape)) {
      assert.match(refusal, new RegExp(`^limit_exceeded: .*${limit}`))
    }
  })
}

const small = { topics: { t: 1 }, members: [{ id: 'a', topics: ['t'] }] }

test('a panic is an error, and the addon goes on working', () => {
  refuses(() => call(() => addon.forcePanic()), 'internal', /forced panic/)
  assert.deepEqual(assign(small).assignment, { a: { t: [0] } })
})

test('worker threads load the addon, and end with an assignor alive', async () => {
  const code = `const { assign, Assignor } = require(${JSON.stringify(require.resolve('stickyrack'))})
    const { parentPort, workerData } = require('node:worker_threads')
    globalThis.assignor = new Assignor()
    parentPort.postMessage(assign(workerData).assignment)`
  for (let round = 0; round < 2; round++) {
    const worker = new Worker(code, { eval: true, workerData: small })
    const [[assignment]] = await Promise.all([once(worker, 'message'), once(worker, 'exit')])
    assert.deepEqual(assignment, { a: { t: [0] } })
  }
})

/** Growth in MB over a million calls, a tenth of them failing, once the heaps have their size. */
async function growth({ assign, Assignor }, group) {
  const owned = [{ topic: 't', partitions: [0] }]
  function tenCalls() {
    const assignor = new Assignor()
    const subscription = assignor.subscription({ topics: ['t'], rack: 'x', owned })
    Assignor.subscribedTopics([subscription])
    const members = [{ id: 'a', instanceId: 'pod', subscription }]
    const [{ assignment }] = assignor.assign({ topics: { t: [['x']] }, members }).assignments
    assignor.onAssignment(1, assignment)
    assignor.stats()
    assignor.groupFile()
    assignor.subscription({ topics: [] })
    assign(group)
    try {
      assignor.onAssignment(1, Buffer.of(0))
    } catch {}
  }
  async function residentAfter(calls) {
    for (let done = 0; done < calls; done += 10_000) {
      for (let n = 0; n < 1000; n++) tenCalls()
      gc()
      // Node frees what a collected object wraps when the event loop turns.
      await new Promise(setImmediate)
    }
    return process.memoryUsage.rss() / 2 ** 20
  }
  const before = await residentAfter(200_000)
  return (await residentAfter(1_000_000)) - before
}

test('a million calls leak nothing', (t) => {
  const megabytes = underMemoryCap(growth, small)
  t.diagnostic(`grew by ${megabytes.toFixed(1)} MB`)
  assert.ok(megabytes < 8, `grew by ${megabytes} MB`)
})

test("the member's binding refuses a number that N-API would round or wrap", () => {
  const member = new addon.RawGroupMember([])
  const commit = (fields) => ({
    kind: 'Commit',
    token: 1,
    offsets: [{ topic: 't', partition: 0, offset: 0n, ...fields }],
  })
  const bad = [
    [commit({ partition: 1.9 }), /1\.9 is not a valid partition/],
    [commit({ partition: 2 ** 32 }), /4294967296 is not a valid partition/],
    [commit({ offset: 2n ** 64n }), /offset must fit in 64 bits/],
    [{ kind: 'Reply', ticket: 1, code: 65_536, body: { kind: 'None' } }, /not a valid error code/],
    [{ kind: 'Drained', ticket: Number.NaN }, /NaN is not a valid ticket/],
  ]
  for (const [event, message] of bad)
    refuses(() => call(() => member.handle(0, event)), 'invalid_input', message)
  assert.equal(member.pollCommand(), null)
})
