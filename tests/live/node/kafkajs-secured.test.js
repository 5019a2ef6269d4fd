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
const { start, untilCommitted } = require('./kafkajs/members.js')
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

describe('kafkajs with logins and rights', { concurrency: 3, timeout: 200_000 }, () => {
  before(connect)
  after(disconnect)

  test('a token provider that throws is tried again', async (t) => {
    const scene = await createScene(t, 1)
    await scene.produce(1)
    let failures = 0
    const sockets = []
    const client = {
      ...login(async () =>
        failures-- > 0 ? Promise.reject(new Error('no token')) : token('reader'),
      ),
      socketFactory({ host, port, onConnect }) {
        sockets.push(net.connect({ host, port }, onConnect))
        return sockets.at(-1)
      },
    }
    const member = await start(scene, { client })
    await untilCommitted(scene, [1])
    failures = 4
    for (const socket of sockets) socket.destroy(new Error('reset'))
    await until(() => failures < 0)
    await scene.produce(1)
    await untilCommitted(scene, [2])
    assert.deepEqual([member.offsets(0), member.crashes, member.joins.length], [[0, 1], [], 1])
    assert.match(member.logs.join('\n'), /no token/)
  })

  test('a login that is refused from the start is a crash with no restart', async (t) => {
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

  test('a topic that the leader may not describe is read', async (t) => {
    const scene = await createScene(t, 1)
    const secret = await scene.createTopic(2)
    await scene.produce(1, [0, 1], secret)
    const acl = {
      resourceType: AclResourceTypes.TOPIC,
      resourceName: secret,
      resourcePatternType: ResourcePatternTypes.LITERAL,
      principal: 'User:insider',
      host: '*',
      operation: AclOperationTypes.READ,
      permissionType: AclPermissionTypes.ALLOW,
    }
    await admin.createAcls({ acl: [acl] })
    await until(async () => (await admin.describeAcls(acl)).resources.length === 1)
    const leader = await start(scene, { client: login(async () => token('outsider')) })
    await leader.running
    const insider = await start(scene, {
      client: login(async () => token('insider')),
      topics: [secret],
    })
    await until(() => insider.records.length === 2)
    assert.deepEqual([leader.joins.at(-1).isLeader, leader.crashes], [true, []])
  })
})
