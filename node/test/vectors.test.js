// The runner of tests/vectors.
const assert = require('node:assert/strict')
const { readFileSync } = require('node:fs')
const { join } = require('node:path')
const { test } = require('node:test')
const { Assignor, assign } = require('stickyrack')
const { ROOT } = require('./support.js')

function records(file) {
  const text = readFileSync(join(ROOT, 'tests/vectors', file), 'utf8')
  return text.match(/[^\n]+/g).map((line) => line.split('\t'))
}

const parseOptions = (text) => Object.fromEntries(text.split(',').map((pair) => pair.split('=')))
const parseRacks = (text) =>
  text === '-' ? [] : text.split(',').map((rack) => (rack === '?' ? null : rack))

for (const [name, options, group, result] of records('assign.tsv')) {
  test(`assign: ${name}`, () => {
    assert.deepEqual(assign(JSON.parse(group), parseOptions(options)), JSON.parse(result))
  })
}

const cases = []
for (const [kind, name, ...fields] of records('wire.tsv')) {
  if (kind === 'case')
    cases.push({ name, options: parseOptions(fields[0]), topics: [], members: [] })
  if (kind === 'topic') cases.at(-1).topics.push([name, fields.map(parseRacks)])
  if (kind === 'member') cases.at(-1).members.push([name, ...fields])
}

for (const { name, options, topics, members } of cases) {
  test(`wire: ${name}`, () => {
    const { assignments } = new Assignor(options).assign({
      topics: Object.fromEntries(topics),
      members: members.map(([id, instanceId, subscription]) => ({
        id,
        instanceId: instanceId === '-' ? null : instanceId,
        subscription: Buffer.from(subscription, 'hex'),
      })),
    })
    assert.deepEqual(
      assignments.map(({ id, assignment }) => [id, assignment.toString('hex')]),
      members.map(([id, , , assignment]) => [id, assignment]),
    )
  })
}
