// Finds out where cursors go on. Each function makes one attempt, and clears the needs that it meets.
import { append, keyOf } from '../group/partitions.js'
import { Code, EARLIEST, LATEST, READ_UNCOMMITTED } from '../group/protocol.js'
import type { Cursor } from './cursor.js'
import { listOffsets } from './ends.js'
import type { Kafka } from './library.js'
import type { Source } from './source.js'

/** Rejects with the first cause that left a cursor in need. */
export async function place(source: Source, cursors: Cursor[]): Promise<void> {
  const uncommitted = cursors.filter(({ need }) => need === 'commit')
  if (uncommitted.length > 0) await findCommits(source, uncommitted)
  // A leader that has been deposed, or a topic that has been made again, shows in fresh metadata.
  if (cursors.some(({ need }) => need === 'check')) await source.context.refreshRoutes()
  const byLeader = new Map<number, Cursor[]>()
  for (const cursor of cursors) {
    if (cursor.need === 'reset' && source.options.fallbackMode === 'fail') {
      const { topic, partition } = cursor
      const { library, consumer } = source.context.client
      const { groupId } = consumer
      const message = `Group ${groupId} has no committed offset for ${cursor.key}.`
      return source.fail(new library.UserError(message, { topic, partition, groupId }))
    }
    const route = source.routeOf(cursor)
    if (route && (cursor.need === 'reset' || cursor.need === 'check'))
      append(byLeader, route.leader, cursor)
  }
  const asked = await Promise.allSettled(
    Array.from(byLeader, ([leader, led]) => askLeader(source, leader, led)),
  )
  for (const result of asked) if (result.status === 'rejected') throw result.reason
}

async function findCommits(source: Source, cursors: Cursor[]): Promise<void> {
  const { link, client } = source.context
  await source.untilCommitsStand(cursors)
  const reply = await link.prompt.offsets(cursors)
  if (reply.code !== 0) throw client.error(reply.code)
  const answers = new Map(reply.partitions.map((it) => [keyOf(it), it]))
  for (const cursor of cursors) {
    const answer = answers.get(cursor.key)
    if (answer?.code === 0) source.startAt(cursor, answer.offset)
  }
}

async function askLeader(source: Source, leader: number, cursors: Cursor[]): Promise<void> {
  const { client } = source.context
  const { fallbackMode, isolationLevel = client.settings.isolationLevel } = source.options
  const done = new AbortController()
  try {
    const connection = await source.dial(leader, AbortSignal.any([source.signal, done.signal]))
    const list = (timestamp: bigint, isolation = READ_UNCOMMITTED): Promise<Map<string, bigint>> =>
      offsetsByKey(source, connection, cursors, timestamp, isolation)
    const bounds = cursors.some(({ need }) => need === 'check') ? [EARLIEST, LATEST] : []
    const [resets, firsts, ends] = await Promise.all([
      list(fallbackMode === 'earliest' ? EARLIEST : LATEST, isolationLevel),
      ...bounds.map((timestamp) => list(timestamp)),
    ])
    for (const cursor of cursors) {
      const [reset, first, end] = [resets, firsts, ends].map((it) => it?.get(cursor.key))
      if (reset === undefined || !source.isReading(cursor)) continue
      if (cursor.need === 'reset') source.startAt(cursor, reset)
      if (cursor.need !== 'check' || first === undefined || end === undefined) continue
      cursor.need = undefined
      if (first <= cursor.next && cursor.next <= end) continue
      if (fallbackMode === 'fail') return source.fail(client.error(Code.OFFSET_OUT_OF_RANGE))
      source.context.logger.warn(
        `stickyrack: ${cursor.key} has no offset ${cursor.next}, and goes on at ${reset}`,
      )
      cursor.next = reset
      source.stream.emit('offsets')
    }
  } finally {
    done.abort()
  }
}

/** A partition that the broker refuses is left out. */
async function offsetsByKey(
  source: Source,
  connection: Kafka.Connection,
  cursors: Cursor[],
  timestamp: bigint,
  isolation: number,
): Promise<Map<string, bigint>> {
  const { client } = source.context
  const rows = await listOffsets(source.context, connection, cursors, timestamp, isolation)
  const offsets = new Map<string, bigint>()
  for (const row of rows) {
    if (row.code !== 0) source.failIfLasting(client.error(row.code))
    else if (row.offset >= 0n) offsets.set(keyOf(row), row.offset)
  }
  return offsets
}
