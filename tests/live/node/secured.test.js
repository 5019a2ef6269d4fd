// On a broker with a SASL listener and an authorizer, which test_node.py starts.
const assert = require('node:assert/strict')
const net = require('node:net')
const { after, before, describe, test } = require('node:test')
const {
  AclOperationTypes,
  AclPermissionTypes,
  AclResourceTypes,
  ResourcePatternTypes,
} = require('kafkajs')
const { start } = require('./kafkajs/members.js')
const { create, listen } = require('./platformatic/members.js')
const { admin, connect, createScene, disconnect, until } = require('./support.js')

const brokers = [process.env.STICKYRACK_SASL_BOOTSTRAP]

/** The unsigned token that Kafka's default validator takes. */
function token(sub) {
  const part = (content) => Buffer.from(JSON.stringify(content)).toString('base64url')
  const now = Math.floor(Date.now() / 1000)
  return { value: `${part({ alg: 'none' })}.${part({ sub, iat: now - 60, exp: now + 3600 })}.` }
}

const login = (oauthBearerProvider) => ({
  brokers,
  sasl: { mechanism: 'oauthbearer', oauthBearerProvider },
})

/** From now on nobody else may read or describe the topic. */
async function reserve(topic, user) {
  const acl = {
    resourceType: AclResourceTypes.TOPIC,
    resourceName: topic,
    resourcePatternType: ResourcePatternTypes.LITERAL,
    principal: `User:${user}`,
    host: '*',
    operation: AclOperationTypes.READ,
    permissionType: AclPermissionTypes.ALLOW,
  }
  await admin.createAcls({ acl: [acl] })
  await until(async () => (await admin.describeAcls(acl)).resources.length === 1)
}

describe('logins and rights', { concurrency: 5, timeout: 200_000 }, () => {
  before(connect)
  after(disconnect)

  test('kafkajs: a token provider that throws is tried again', async (t) => {
    const scene = await createScene(t, 1)
    await scene.produce(1)
    let isFailing = false
    const sockets = []
    const client = {
      ...login(async () => (isFailing ? Promise.reject(new Error('no token')) : token('reader'))),
      socketFactory({ host, port, onConnect }) {
        sockets.push(net.connect({ host, port }, onConnect))
        return sockets.at(-1)
      },
    }
    const member = await start(scene, { client })
    await scene.untilCommitted([1])
    isFailing = true
    for (const socket of sockets) socket.destroy(new Error('reset'))
    await until(() => member.logs.some((line) => /no token/.test(line)))
    isFailing = false
    await scene.produce(1)
    await scene.untilCommitted([2])
    assert.deepEqual([member.offsets(0), member.crashes, member.joins.length], [[0, 1], [], 1])
  })

  test('kafkajs: a login that is refused from the start is a crash with no restart', async (t) => {
    const scene = await createScene(t, 1)
    const sasl = { mechanism: 'plain', username: 'reader', password: 'secret' }
    const prepare = () => Object.assign(sasl, { password: 'wrong' })
    const member = await start(scene, { client: { brokers, sasl }, prepare })
    await member.running
    assert.deepEqual(
      member.crashes.map(({ error, restart }) => [error.type, restart]),
      [['SASL_AUTHENTICATION_FAILED', false]],
    )
  })

  test('kafkajs: a topic that the leader may not describe is read', async (t) => {
    const scene = await createScene(t, 1)
    const secret = await scene.createTopic(2)
    await scene.produce(1, [0, 1], secret)
    await reserve(secret, 'insider')
    const leader = await start(scene, { client: login(async () => token('outsider')) })
    await leader.running
    const insider = await start(scene, {
      client: login(async () => token('insider')),
      topics: [secret],
    })
    await until(() => insider.records.length === 2)
    assert.deepEqual([leader.joins.at(-1).isLeader, leader.crashes], [true, []])
  })

  const loggedIn = (token) => ({
    config: { bootstrapBrokers: brokers, sasl: { mechanism: 'OAUTHBEARER', token } },
  })

  const FAULTY_LOGINS = [
    [
      'a token provider that throws',
      /no token/,
      (fails) => ({
        mechanism: 'OAUTHBEARER',
        token: async () =>
          fails() ? Promise.reject(new Error('no token')) : token('reader').value,
      }),
    ],
    [
      'a login that is refused after one has worked',
      /authentication/i,
      (fails) => ({
        mechanism: 'PLAIN',
        username: 'reader',
        password: async () => (fails() ? 'outdated' : 'secret'),
      }),
    ],
  ]

  for (const [fault, cause, saslOf] of FAULTY_LOGINS) {
    test(`platformatic: ${fault} is tried again`, async (t) => {
      const scene = await createScene(t, 1)
      await scene.produce(1)
      let isFailing = false
      const config = { bootstrapBrokers: brokers, sasl: saslOf(() => isFailing) }
      const member = create(scene, { config })
      const sockets = []
      member.consumer.on('client:broker:connect', ({ connection }) =>
        sockets.push(connection.socket),
      )
      const stream = await member.consume()
      stream.on('data', ({ offset }) => member.see(0, offset))
      await scene.untilCommitted([1])
      isFailing = true
      for (const socket of sockets) socket.destroy(new Error('reset'))
      await until(() => member.logs.some((line) => cause.test(line)))
      isFailing = false
      await scene.produce(1)
      await scene.untilCommitted([2])
      assert.deepEqual([member.offsets(0), member.calls], [[0, 1], [['assigned', [0]]]])
    })
  }

  test('platformatic: a topic that the leader may not describe is read', async (t) => {
    const scene = await createScene(t, 1)
    const secret = await scene.createTopic(2)
    await scene.produce(1, [0, 1], secret)
    await reserve(secret, 'insider')
    const leader = await listen(scene, loggedIn(token('outsider').value))
    const leads = []
    leader.consumer.on('consumer:group:join', ({ isLeader }) => leads.push(isLeader))
    const insider = await listen(scene, loggedIn(token('insider').value), { topics: [secret] })
    await until(() => insider.records.length === 2 && leads.length > 0)
    assert.deepEqual([leads.at(-1), leader.stream.isActive()], [true, true])
  })
})
