// What crosses the boundary of the coordinator. Its decisions are tested in the core.
const assert = require('node:assert/strict')
const { execFileSync } = require('node:child_process')
const { once } = require('node:events')
const { readFileSync } = require('node:fs')
const { join } = require('node:path')
const { test } = require('node:test')
const { Worker } = require('node:worker_threads')
const { Coordinator, ErrorCode } = require('stickyrack/coordinator')

const ROOT = join(__dirname, '../..')
const SAMPLE = readFileSync(join(ROOT, 'core/tests/coordinator/snapshot-v1.bin'))
const metadata = Buffer.from([0, 255])
const protocols = [{ name: 'range', metadata }]

/** A group of one static member, and that member's id. */
function stable() {
  const group = new Coordinator()
  group.handleJoin(0, 1, { instanceId: 'pod', protocols })
  group.handleTimeout(3_000)
  const [{ memberId }] = group.pollReplies()
  group.handleSync(3_000, 2, { memberId, generation: 1 })
  group.pollReplies()
  return { group, memberId }
}

test('the example prints what it does in every language', () => {
  const printed = execFileSync(process.execPath, [join(ROOT, 'examples/node/coordinator.mjs')])
  assert.equal(`${printed}`, readFileSync(join(ROOT, 'examples/c/coordinator.out'), 'utf8'))
})

test('every field crosses', () => {
  const group = new Coordinator({ 'group.initial.rebalance.delay.ms': 5, seed: 2n ** 64n - 1n })
  assert.equal(group.pollTimeout(), null)
  const token = Number.MAX_SAFE_INTEGER
  const client = { instanceId: 'pöd', clientId: 'app', clientHost: '/::1' }
  const timeouts = { sessionTimeoutMs: 7_000, rebalanceTimeoutMs: 9_000 }
  group.handleJoin(10, token, {
    ...client,
    ...timeouts,
    protocols,
    protocolType: 'connect',
    reason: 'new',
  })
  group.handleTimeout(15)
  const memberId = group.describe().leader
  const chosen = { protocolType: 'connect', protocolName: 'range' }
  const led = { ...chosen, generation: 1, leader: memberId }
  const members = [{ memberId, instanceId: 'pöd', metadata }]
  assert.deepEqual(group.pollReplies(), [
    { type: 'join', token, error: 0, ...led, skipAssignment: false, memberId, members },
  ])
  assert.equal(group.pollTimeout(), 7_015)

  const sender = { memberId, instanceId: null, generation: 1 }
  assert.equal(group.handleCommit(20, sender), ErrorCode.REBALANCE_IN_PROGRESS)
  assert.equal(group.handleCommit(20, { ...sender, transactional: true }), ErrorCode.NONE)
  const assignment = Buffer.from([254])
  group.handleSync(20, 1, { ...sender, protocolName: 'other' })
  group.handleSync(20, 2, { ...sender, ...chosen, assignments: [{ memberId, assignment }] })
  const refusal = {
    error: ErrorCode.INCONSISTENT_GROUP_PROTOCOL,
    protocolType: null,
    protocolName: null,
  }
  assert.deepEqual(group.pollReplies(), [
    { type: 'sync', token: 1, ...refusal, assignment: Buffer.alloc(0) },
    { type: 'sync', token: 2, error: 0, ...chosen, assignment },
  ])
  const member = { memberId, ...client, metadata, assignment, awaited: false }
  assert.deepEqual(group.describe(), { state: 'Stable', ...led, members: [member] })
  const blame = { cause: 'joined', memberId, instanceId: 'pöd', clientId: 'app', reason: 'new' }
  assert.deepEqual(group.rebalances(), [
    { generation: 1, ...blame, startedMs: 10, endedMs: 20, absent: [] },
  ])

  assert.equal(group.handleDelete(30), ErrorCode.NON_EMPTY_GROUP)
  const codes = group.handleLeave(30, [{ memberId: 'nobody' }, { instanceId: 'pöd' }], 'bye')
  assert.deepEqual(codes, [ErrorCode.UNKNOWN_MEMBER_ID, ErrorCode.NONE])
  assert.equal(group.rebalances().at(-1).reason, 'bye')
  assert.equal(group.handleDelete(30), ErrorCode.NONE)
})

test('a static restart fences the old id', () => {
  for (const version of [undefined, 8]) {
    const { group, memberId } = stable()
    group.handleJoin(3_000, 3, { instanceId: 'pod', protocols, version })
    assert.equal(group.pollReplies()[0].skipAssignment, version !== 8)
    const error = group.handleHeartbeat(3_000, { memberId, instanceId: 'pod', generation: 1 })
    assert.equal(error, ErrorCode.FENCED_INSTANCE_ID)
  }
})

test('the stored snapshot opens and a damaged one does not', () => {
  const group = Coordinator.restore(SAMPLE)
  const awaited = group.describe().members.filter((member) => member.awaited)
  assert.equal(awaited.length, 2)
  assert.deepEqual(group.snapshot(), SAMPLE)
  group.handleTimeout(16_000)
  const { absent, endedMs } = group.rebalances().at(-1)
  assert.deepEqual([absent, endedMs], [awaited.map((member) => member.memberId), null])
  for (const damaged of [SAMPLE.subarray(0, -1), new Uint8Array(0), 'text']) {
    assert.throws(() => Coordinator.restore(damaged), {
      code: 'invalid_input',
      message: /snapshot/,
    })
  }
})

test('a bad setting is named', () => {
  for (const [key, value] of [
    ['group.size', 1],
    ['group.max.size', 1.5],
    ['seed', -1],
  ]) {
    assert.throws(() => new Coordinator({ [key]: value }), {
      code: 'invalid_option',
      message: new RegExp(key),
    })
  }
})

test('a bad argument is named and changes nothing', () => {
  const { group } = stable()
  const before = group.snapshot()
  const wrongs = [
    { nowMs: -1 },
    { nowMs: 1.5 },
    { token: Number.NaN },
    { memberId: null },
    { memberID: 'misspelt' },
    { instanceId: '\ud800' },
    { protocols: [{ name: 'range', metadata: 'text' }] },
    { sessionTimeoutMs: 2 ** 31 },
  ]
  for (const wrong of wrongs) {
    const { nowMs, token, ...request } = { nowMs: 4_000, token: 3, protocols, ...wrong }
    const message = new RegExp(Object.keys(wrong)[0])
    assert.throws(() => group.handleJoin(nowMs, token, request), { code: 'invalid_input', message })
  }
  assert.deepEqual(group.snapshot(), before)
})

test('use after close is an error', () => {
  const { group, memberId } = stable()
  group.close()
  group.close()
  const closed = { name: 'StickyrackError', code: 'closed' }
  assert.throws(() => group.handleHeartbeat(0, { memberId, generation: 1 }), closed)
  for (const method of ['describe', 'pollReplies', 'pollTimeout', 'rebalances', 'snapshot']) {
    assert.throws(() => group[method](), closed)
  }
})

test('another thread cannot reach a coordinator, and runs its own from a snapshot', async () => {
  const { group, memberId } = stable()
  const code = `
    const { parentPort, workerData: { path, sent, snapshot } } = require('node:worker_threads')
    const { Coordinator } = require(path)
    let refusal
    try { Coordinator.prototype.describe.call(sent) } catch (error) { refusal = error.name }
    const own = Coordinator.restore(snapshot)
    own.handleTimeout(1e6)
    parentPort.postMessage([refusal, own.describe().state])`
  const path = require.resolve('stickyrack/coordinator')
  const worker = new Worker(code, {
    eval: true,
    workerData: { path, sent: group, snapshot: group.snapshot() },
  })
  const [[seen]] = await Promise.all([once(worker, 'message'), once(worker, 'exit')])
  assert.deepEqual(seen, ['StickyrackError', 'Empty'])
  assert.equal(group.handleHeartbeat(3_000, { memberId, generation: 1 }), ErrorCode.NONE)
})
