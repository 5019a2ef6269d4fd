// Ordered workers and load, as far as they are the same in both clients.
const assert = require('node:assert/strict')
const { test } = require('node:test')
const { setTimeout: sleep } = require('node:timers/promises')
const prometheus = require('prom-client')
const { registerPrometheus } = require('stickyrack/metrics')
const { createScene, gate, range, until } = require('./support.js')

const registry = new prometheus.Registry()
registerPrometheus(prometheus, registry)

async function metric({ groupId }, name) {
  const { values } = await registry.getSingleMetric(`stickyrack_${name}`).get()
  return values.find(({ labels }) => labels.group === groupId)?.value
}

const ascending = (numbers) => numbers.toSorted((a, b) => a - b)

/**
 * `create(scene, setup)` gives a member with `work(handler, options)`, whose handler gets
 * `{ partition, offset }`. `stops` has the client's own ways to stop.
 */
function testWorkers(create, stops) {
  test('workers: a failed record holds its key, and after its retries goes to onFailure', async (t) => {
    const scene = await createScene(t, 1)
    await scene.produceKeys(['flaky', 'poison', 'flaky', 'poison', 'other'])
    const member = await create(scene)
    const [tries, failed, poison] = [[], [], new Error('poison')]
    const handle = ({ offset }) => {
      tries.push(offset)
      if (offset === 1) throw poison
      if (offset === 0 && tries.filter((it) => it === 0).length === 1) return Promise.reject()
    }
    const onFailure = async ({ offset }, error) => failed.push([offset, error, tries.includes(3)])
    member.work(handle, { retries: 2, onFailure })
    await scene.untilCommitted([5])
    const of = (offsets) => tries.filter((it) => offsets.includes(it))
    assert.deepEqual([of([0, 2]), of([1, 3]), of([4])], [[0, 0, 2], [1, 1, 1, 3], [4]])
    assert.deepEqual(failed, [[1, poison, false]])
    assert.equal(await metric(scene, 'workers_failures_total'), 4)
  })

  test('workers: a final error ends them, and the next run has only what was unfinished', async (t) => {
    const scene = await createScene(t, 1)
    await scene.produceKeys(['a', 'b', 'c', 'b'])
    const member = await create(scene)
    const handle = async ({ offset }) => {
      if (offset !== 1) return member.see(0, offset)
      await until(() => member.records.length === 2)
      throw new Error('poison')
    }
    await assert.rejects(member.work(handle, { retries: 0 }), /poison/)
    const onFailure = () => Promise.reject(new Error('no dead letters'))
    await assert.rejects(member.work(handle, { retries: 0, onFailure }), /no dead letters/)
    await scene.untilMembers(0)
    assert.deepEqual(await scene.committed(), [1])
    member.work(({ offset }) => member.see(0, offset))
    await scene.untilCommitted([4])
    assert.deepEqual(member.offsets(0), [0, 2, 1, 3])
  })

  const STOPS = {
    ...stops,
    'retire()': ({ attachment }) => attachment.retire(),
    'the signal': ({ controller }) => controller.abort(),
  }

  test('workers: every way to stop retires, and waits for the handler', async (t) => {
    const scene = await createScene(t, 1)
    for (const [offset, [name, stop]] of Object.entries(STOPS).entries()) {
      await scene.produce(1)
      // Only a static member that retires leaves the group.
      const member = await create(scene, { instanceId: 'pod-0' })
      member.controller = new AbortController()
      const [began, asked] = [gate(scene), gate(scene)]
      const handle = async () => {
        began.open()
        await asked.opened
        await sleep(100)
      }
      const working = member.work(handle, { signal: member.controller.signal })
      await began.opened
      const stopping = stop(member)
      asked.open()
      await Promise.all([working, stopping])
      await scene.untilMembers(0)
      assert.deepEqual(await scene.committed(), [offset + 1], name)
    }
  })

  test('workers: a handler may await the stop, and its record stays unfinished', async (t) => {
    const scene = await createScene(t, 1)
    await scene.produce(3)
    for (const [name, stop] of Object.entries(STOPS).slice(0, -1)) {
      const member = await create(scene)
      const returned = gate(scene)
      await member.work(async ({ offset }) => {
        if (offset !== 1) return
        await stop(member)
        returned.open()
      })
      await returned.opened
      assert.deepEqual(await scene.committed(), [1], name)
    }
  })

  test('workers: a stop before the first join ends them', async (t) => {
    const scene = await createScene(t, 1)
    for (const stop of Object.values(STOPS)) {
      const member = await create(scene)
      member.controller = new AbortController()
      await Promise.all([member.work(() => {}, { signal: member.controller.signal }), stop(member)])
      assert.deepEqual(member.calls, [])
    }
  })

  test('workers: a handover waits for handlers that outlast the rebalance timeout', async (t) => {
    const scene = await createScene(t, 2)
    await scene.produceKeys(['slow', 'quick', 'slow'], [0, 1])
    // Long enough for a join on a busy machine, which is all that it should have to cover.
    const rebalanceMs = 20_000
    const [first, second] = [
      await create(scene, { rebalanceMs }),
      await create(scene, { rebalanceMs }),
    ]
    const slow = gate(scene)
    first.work(async ({ partition, offset }) => {
      if (offset === 0) await slow.opened
      first.see(partition, offset)
    })
    await until(() => first.records.length === 2)
    second.work(({ partition, offset }) => second.see(partition, offset))
    await until(() => second.attachment.stats()['rebalance-total'] > 0)
    await sleep(rebalanceMs + 1000)
    assert.equal(second.held.size, 0)
    slow.open()
    await scene.untilCommitted([3, 3])
    const [moved] = second.held
    assert.deepEqual(first.calls, [
      ['assigned', [0, 1]],
      ['revoked', [moved]],
    ])
    assert.deepEqual([first.offsets(moved), second.offsets(moved)], [[1, 0], [2]])
    assert.deepEqual(first.offsets(1 - moved), [1, 0, 2])
  })

  test('workers: a full partition waits within its bound, and holds up no other', async (t) => {
    const scene = await createScene(t, 2)
    // More than a stream buffers.
    const count = 1500
    await scene.produce(count, [0])
    const member = await create(scene, { fetchWaitMs: 600_000 })
    const stuck = gate(scene)
    const handle = async ({ partition, offset }) => {
      if (partition === 0) await stuck.opened
      member.see(partition, offset)
    }
    member.work(handle, { maxRecords: 80 })
    await until(async () => (await metric(scene, 'workers_running')) === 1)
    for (const sent of [1, 2]) {
      await scene.produce(1, [1])
      await until(() => member.offsets(1).length === sent)
    }
    await until(async () => (await metric(scene, 'workers_running')) === 1)
    assert.equal(await metric(scene, 'workers_queued'), 79)
    assert.ok((await metric(scene, 'workers_oldest_seconds')) > 0)
    await scene.produce(1, [0])
    stuck.open()
    await scene.untilCommitted([count + 1, 2])
    assert.deepEqual(member.offsets(0), range(count + 1))
  })

  test('workers: timers run between handlers that never wait for I/O', async (t) => {
    const scene = await createScene(t, 1)
    await scene.produce(16)
    const member = await create(scene)
    const ticksSeen = new Set()
    let ticks = 0
    const timer = setInterval(() => ticks++, 1)
    t.after(() => clearInterval(timer))
    const handle = async ({ offset }) => {
      await null
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 15)
      ticksSeen.add(ticks)
      member.see(0, offset)
    }
    member.work(handle, { order: 'none' })
    await until(() => member.records.length === 16)
    assert.ok(ticksSeen.size >= 8, `${ticksSeen.size}`)
    assert.deepEqual(ascending(member.offsets(0)), range(16))
  })

  test("load: a member measures its partitions' traffic", async (t) => {
    const scene = await createScene(t, 2)
    const options = { balance: 'load', costs: { [scene.topic]: 2 }, loadWindowMs: 200 }
    const member = await create(scene, { options })
    member.work(() => {})
    await until(async () => {
      await scene.produce(5)
      return (await metric(scene, 'load')) > 0
    })
  })
}

module.exports = { testWorkers }
