import { keyOf, type Partition } from '../group/partitions.js'
import { Code } from '../group/protocol.js'
import type { Context } from './context.js'
import { Cursor, type Holding } from './cursor.js'
import type { ConsumeOptions, Kafka, Stream } from './library.js'
import type { Route } from './routes.js'

/** A refused login is not among them: the member's own has worked, and a secret may be rotating. */
const LASTING_CODES: number[] = [
  Code.TOPIC_AUTHORIZATION_FAILED,
  Code.GROUP_AUTHORIZATION_FAILED,
  Code.CLUSTER_AUTHORIZATION_FAILED,
  Code.UNSUPPORTED_VERSION,
  Code.UNSUPPORTED_COMPRESSION_TYPE,
]
const LASTING_ERRORS = [
  'PLT_KFK_UNSUPPORTED_API',
  'PLT_KFK_UNSUPPORTED_COMPRESSION',
  'PLT_KFK_UNSUPPORTED_FORMAT',
]

/** What one stream reads: its options and its cursors. */
export class Source {
  readonly context: Context
  readonly stream: Stream
  /** With the consumer's defaults filled in. */
  readonly options: ConsumeOptions
  readonly cursors = new Map<string, Cursor>()
  /** Aborted once the stream delivers no more. */
  readonly signal: AbortSignal
  /** Resolves when no commit that concerns these cursors is still to come. */
  readonly untilCommitsStand: (cursors: Cursor[]) => Promise<void>

  constructor(
    context: Context,
    stream: Stream,
    options: ConsumeOptions,
    signal: AbortSignal,
    untilCommitsStand: Source['untilCommitsStand'],
  ) {
    this.context = context
    this.stream = stream
    this.options = options
    this.signal = signal
    this.untilCommitsStand = untilCommitsStand
  }

  get queued(): number {
    let count = 0
    for (const cursor of this.cursors.values()) if (this.isReading(cursor)) count += cursor.queued
    return count
  }

  /** With no offset, the cursor asks the coordinator for the committed one. */
  add(holding: Holding, committed?: bigint): void {
    const cursor = new Cursor(holding, this.stream.offsetsToFetch)
    this.cursors.set(cursor.key, cursor)
    if (committed === undefined) cursor.need = 'commit'
    else this.startAt(cursor, committed)
  }

  remove(partition: Partition): void {
    const key = keyOf(partition)
    this.cursors.delete(key)
    this.stream.offsetsToFetch.delete(key)
    this.stream.offsetsCommitted.delete(key)
  }

  cursorsOf(partitions: Partition[]): Cursor[] {
    return partitions.flatMap((partition) => this.cursors.get(keyOf(partition)) ?? [])
  }

  isReading(cursor: Cursor): boolean {
    return cursor.holding.state === 'reading'
  }

  /** With -1n the reset policy applies. `consumer.getLag` reads `offsetsCommitted`. */
  startAt(cursor: Cursor, given: bigint): void {
    if (!this.isReading(cursor)) return
    if (cursor.need !== 'reset') cursor.stored = given
    // The reset policy applies once: a later end of the partition would skip records.
    const offset = given < 0n ? cursor.origin : given
    cursor.need = offset < 0n ? 'reset' : undefined
    if (offset < 0n) return
    if (cursor.origin < 0n) cursor.origin = offset
    cursor.seek(offset)
    cursor.passed = offset
    this.stream.offsetsCommitted.set(cursor.key, offset)
    if (this.stream.listenerCount('offsets') > 0)
      process.nextTick(() => this.stream.emit('offsets'))
  }

  /** Nothing while the partition has no leader, or its topic is not the one that the cursor has read. */
  routeOf(cursor: Cursor): Route | undefined {
    const route = this.context.routes.of(cursor)
    if (!route || route.topicId === (cursor.topicId ?? route.topicId)) return route
    this.context.driver.doubt()
    return undefined
  }

  async dial(node: number, signal: AbortSignal): Promise<Kafka.Connection> {
    const { client, routes } = this.context
    const broker = routes.brokers.get(node)
    if (!broker) throw new client.library.NetworkError(`Broker ${node} is not in the cluster.`)
    const { maxWaitTime = client.settings.maxWaitTime, context } = this.options
    return client.dial(broker, { signal, requestMs: client.requestMs + maxWaitTime, context })
  }

  fail(error: Error): void {
    this.stream.destroy(error)
  }

  /** Every other failure is retried for ever. */
  failIfLasting(error: Error): void {
    const { client } = this.context
    const has = (code: string): unknown => client.library.findErrorBy(error, 'code', code)
    if (LASTING_CODES.includes(client.codeOf(error) ?? 0) || LASTING_ERRORS.some(has))
      this.fail(error)
  }
}
