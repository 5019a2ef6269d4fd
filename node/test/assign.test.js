const assert = require('node:assert/strict')
const { test } = require('node:test')
const { assign } = require('stickyrack')
const { refuses } = require('./support.js')

const withMember = (fields) => ({
  topics: { t: 4 },
  members: [{ id: 'a', topics: ['t'], ...fields }],
})

test('a partition that moves is revoked first, and withheld for the round', () => {
  const { target, assignment, revoke } = assign({
    topics: { t: [['x'], ['y']] },
    members: [
      { id: 'a', rack: 'x', topics: ['t'], generation: 1, owned: { t: [0, 1] } },
      { id: 'b', rack: 'y', topics: ['t'], instance_id: undefined },
    ],
  })
  assert.deepEqual(target, { a: { t: [0] }, b: { t: [1] } })
  assert.deepEqual(assignment, { a: { t: [0] }, b: {} })
  assert.deepEqual(revoke, { a: { t: [1] }, b: {} })
})

for (const name of ['größe', '注文', '🦀', 'a"\\\n\0b', '__proto__', 'constructor']) {
  test(`${JSON.stringify(name)} is a name like any other`, () => {
    const { assignment, score } = assign({
      topics: { [name]: [['other'], [name]] },
      members: [
        { id: name, rack: name, instance_id: name, topics: [name] },
        { id: 'z', rack: 'other', topics: [name] },
      ],
    })
    assert.deepEqual(assignment, { [name]: { [name]: [1] }, z: { [name]: [0] } })
    assert.equal(score.remote, 0)
  })
}

const circular = withMember({})
circular.members[0].owned = circular

const BAD_GROUPS = {
  'no group': [undefined, /group must be an object/],
  null: [null, /group must be an object/],
  'JSON text': ['{}', /group must be an object/],
  'a Map of topics': [{ topics: new Map([['t', 1]]), members: [] }, /topics.*Map/],
  'a Set of topics': [withMember({ topics: new Set(['t']) }), /topics.*Set/],
  'a missing member': [{ topics: {}, members: [undefined] }, /undefined/],
  'a cycle': [circular, /circular/],
  'a misspelt key': [withMember({ rak: 'x' }), /members\[0\].*rak/],
  'a number as an id': [withMember({ id: 7 }), /members\[0\]\.id/],
  'half a surrogate pair': [withMember({ id: '\ud83e' }), /id/],
  'a fraction of a partition': [withMember({ owned: { t: [1.9] } }), /members\[0\]\.owned/],
  'a fraction as a count': [{ topics: { t: 1.5 }, members: [] }, /topics\.t/],
  'a negative count': [{ topics: { t: -1 }, members: [] }, /topics\.t/],
  'a fraction as a weight': [withMember({ weight: 1.5 }), /weight/],
  'a weight that wraps to 100': [withMember({ weight: 2 ** 32 + 100 }), /weight/],
  'a huge generation': [withMember({ generation: 2 ** 53 }), /generation/],
  NaN: [withMember({ generation: Number.NaN }), /generation.*NaN/],
  Infinity: [{ topics: { t: Infinity }, members: [] }, /Infinity/],
  'a BigInt': [withMember({ generation: 1n }), /generation.*1n/],
}
for (const [name, [group, message]] of Object.entries(BAD_GROUPS)) {
  test(`refuses ${name}`, () => refuses(() => assign(group), 'invalid_input', message))
}

const BAD_OPTIONS = [
  [null, /options must be an object/],
  ['range', /options must be an object/],
  [{ strategy: 'stiky' }, /stiky.*cooperative-sticky/],
  [{ strategy: 1 }, /strategy must be a string/],
  [{ locallity: 'off' }, /locallity/],
  [{ weight: '5' }, /weight must be a number/],
  [{ weight: 1.9 }, /1\.9/],
  [{ weight: 2 ** 32 + 1 }, /4294967297/],
  [{ strategy: 'roundrobin', locality: 'leader' }, /cannot honour locality/],
]
for (const [options, message] of BAD_OPTIONS) {
  test(`refuses the options ${JSON.stringify(options)}`, () =>
    refuses(() => assign(withMember({}), options), 'invalid_option', message))
}

test("balance by load goes by the group's loads and the topics' costs", () => {
  const group = {
    topics: { a: 1, b: 3 },
    members: ['x', 'y'].map((id) => ({ id, topics: ['a', 'b'] })),
    loads: { a: [100], b: [100, 100, 100] },
  }
  const { target, score } = assign(group, { balance: 'load', costs: { a: 3 } })
  assert.deepEqual(
    Object.values(target).find(({ a }) => a),
    { a: [0] },
  )
  assert.equal(score.load.busiest, 300)
})
