const assert = require('node:assert/strict')
const { test } = require('node:test')
const { Assignor, assign } = require('stickyrack')
const { refuses } = require('./support.js')

const createMember = (id, fields, options) => ({
  id,
  assignor: new Assignor(options),
  owned: [],
  ...fields,
})
const held = ({ owned }) => owned.flatMap(({ partitions }) => partitions)

/** Plays one JoinGroup and SyncGroup, led by the first member. */
function play(generation, topics, members) {
  const rebalance = members[0].assignor.assign({
    topics,
    members: members.map(({ id, instanceId, assignor, rack, owned }) => ({
      id,
      instanceId,
      subscription: assignor.subscription({ topics: Object.keys(topics), rack, owned }),
    })),
  })
  for (const [index, { id, assignment }] of rebalance.assignments.entries()) {
    const member = members[index]
    assert.equal(id, member.id)
    const { partitions, mustRejoin } = member.assignor.onAssignment(generation, assignment)
    Object.assign(member, { owned: partitions, mustRejoin })
  }
  return rebalance
}

test('two rounds hand a partition to the member in its rack', () => {
  const topics = { 注文: [['zöne-a', null], ['zöne-b']] }
  const [z, a] = [createMember('z🦀', { rack: 'zöne-a' }), createMember('a', { rack: 'zöne-b' })]
  play(1, topics, [z])
  play(2, topics, [z, a])
  assert.deepEqual([held(z), held(a)], [[0], []])
  play(3, topics, [z, a])
  assert.deepEqual(a.owned, [{ topic: '注文', partitions: [1] }])
  assert.deepEqual([held(z), z.mustRejoin, a.mustRejoin], [[0], false, false])
})

test("a member's weight reaches the leader", () => {
  const members = [createMember('a'), createMember('b', {}, { weight: 300 })]
  play(1, { t: 8 }, members)
  assert.deepEqual(
    members.map((member) => held(member).length),
    [2, 6],
  )
})

test('static members that restart together get their own partitions back', () => {
  const leader = createMember('leader')
  const pods = (...ids) => ids.map((id, n) => createMember(id, { instanceId: `pod-${n}` }))
  const before = pods('a', 'b')
  before[0].owned = [{ topic: 't', partitions: [1, 5] }]
  before[1].owned = [{ topic: 't', partitions: [0, 3] }]
  play(1, { t: 6 }, [leader, ...before])
  const after = pods('d', 'c')
  play(2, { t: 6 }, [leader, ...after])
  assert.deepEqual(after.map(held), [
    [1, 5],
    [0, 3],
  ])
})

test('a static member that restarts in the middle of a handover asks for round two', () => {
  const [first, second] = [createMember('a', { instanceId: 'pod-0' }), createMember('b')]
  play(1, { t: 2 }, [first])
  const { assignments } = play(2, { t: 2 }, [first, second])
  assert.equal(new Assignor().onAssignment(2, assignments[0].assignment).mustRejoin, true)
})

test('unreadable bytes cost only that member its share', () => {
  const assignor = new Assignor()
  const members = [
    { id: 'bad', subscription: Uint8Array.of(0, 3, 127, 255, 255, 255) },
    { id: 'empty', subscription: Buffer.alloc(0) },
    { id: 'good', subscription: assignor.subscription({ topics: ['t', 'missing'] }) },
  ]
  const subscriptions = members.map(({ subscription }) => subscription)
  assert.deepEqual(Assignor.subscribedTopics(subscriptions), ['missing', 't'])
  const { assignments, line, hasWarnings } = assignor.assign({ topics: { t: 2 }, members })
  assert.deepEqual(
    assignments.map(({ assignment }) => new Assignor().onAssignment(1, assignment).partitions),
    [[], [], [{ topic: 't', partitions: [0, 1] }]],
  )
  assert.equal(hasWarnings, true)
  assert.match(line, /bad/)
})

test('the leader has a line, counters and a group file that replays', () => {
  const members = [createMember('a\nforged', { rack: 'nowhere' }), createMember('b', { rack: 'x' })]
  const { assignor } = members[0]
  assert.equal(assignor.groupFile(), null)
  const { line, hasWarnings } = play(1, { t: [['x'], ['y']] }, members)
  assert.match(line, /^stickyrack.*moved.*nowhere.*$/)
  assert.equal(hasWarnings, true)
  assert.deepEqual(assign(JSON.parse(assignor.groupFile())).assignment.b, { t: held(members[1]) })
  const stats = assignor.stats()
  assert.equal(stats['rebalance-total'], 1)
  assert.ok(stats['rebalance-rate-per-hour'] > 0 && stats['last-rebalance-seconds-ago'] >= 0)
})

const subscribe = (fields) => (assignor) => assignor.subscription({ topics: ['t'], ...fields })
const own = (partition) => subscribe({ owned: [{ topic: 't', partitions: [partition] }] })
const lead =
  (topics, members = []) =>
  (assignor) =>
    assignor.assign({ topics, members })
const nothing = Buffer.alloc(0)
const twin = { id: 'twin', subscription: nothing }

const BAD_CALLS = {
  'no member': [(assignor) => assignor.subscription(), /member must be an object/],
  'a string as topics': [subscribe({ topics: 't' }), /topics must be an array/],
  'a misspelt key': [subscribe({ rackId: 'x' }), /rackId/],
  'half a surrogate pair': [subscribe({ rack: '\udc00' }), /rack must be well-formed/],
  'a name too long for the wire': [subscribe({ topics: ['x'.repeat(40_000)] }), /topic/],
  'a fraction of a partition': [own(1.9), /partitions\[0\].*1\.9/],
  'a partition that wraps to 1': [own(2 ** 32 + 1), /4294967297/],
  'a fraction as a count': [lead({ t: 0.5 }), /topics\.t.*0\.5/],
  'a null topic': [lead({ t: null }), /topics\.t.*null/],
  'a Map of topics': [lead(new Map()), /topics must be an object/],
  'broker ids as racks': [lead({ t: [[1, 2]] }), /a rack of t must be a string/],
  'racks without partitions': [lead({ t: ['x'] }), /a partition of t/],
  'null as members': [lead({}, null), /members must be an array/],
  'text as bytes': [lead({}, [{ id: 'a', subscription: '00' }]), /members\[0\]\.subscription/],
  'a repeated id': [lead({}, [twin, twin]), /twin/],
  'a fraction as a generation': [(assignor) => assignor.onAssignment(0.5, nothing), /generation/],
  'a truncated assignment': [(assignor) => assignor.onAssignment(1, Buffer.of(0)), /truncated/],
}
for (const [name, [call, message]] of Object.entries(BAD_CALLS)) {
  test(`refuses ${name}, and goes on working`, () => {
    const member = createMember('a')
    refuses(() => call(member.assignor), 'invalid_input', message)
    play(1, { t: 2 }, [member])
    assert.deepEqual(held(member), [0, 1])
  })
}
