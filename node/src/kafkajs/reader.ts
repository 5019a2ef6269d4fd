// The partitions that the member holds, as the member and the application change them.
import { keyOf, type Partition, type Position, toTopics } from '../group/partitions.js'
import { LATEST } from '../group/protocol.js'
import type { Reader } from '../group/reader.js'
import type { Context } from './context.js'
import { Delivery } from './delivery.js'
import { Fetcher } from './fetcher.js'
import { Holding } from './holding.js'

export class KafkajsReader implements Reader {
  /** Called when partitions start. */
  onStart = (): void => {}
  readonly #context: Context
  readonly #holdings: Map<string, Holding>
  readonly #topicIds: Map<string, bigint>
  readonly #delivery: Delivery
  readonly #fetcher: Fetcher
  /** Seeks made before the member had its first share. Later ones count only if it holds the partition. */
  #earlySeeks: Map<string, bigint> | undefined = new Map()

  constructor(context: Context, holdings: Map<string, Holding>, topicIds: Map<string, bigint>) {
    this.#context = context
    this.#holdings = holdings
    this.#topicIds = topicIds
    this.#delivery = new Delivery(context, () => this.#fetcher.planSoon())
    this.#fetcher = new Fetcher(context, holdings, this.#delivery)
  }

  hold(partitions: Position[]): void {
    this.#context.offsets.markCommitted(partitions)
    for (const partition of partitions) {
      const holding = new Holding(partition, this.#topicIds.get(partition.topic))
      this.#holdings.set(holding.key, holding)
      const seek = this.#earlySeeks?.get(holding.key)
      this.#earlySeeks?.delete(holding.key)
      if (seek !== undefined) this.seek(holding, seek)
    }
    this.#publish()
  }

  start(partitions: Position[]): void {
    for (const { offset, ...partition } of partitions) {
      const holding = this.#holdings.get(keyOf(partition)) as Holding
      if (!holding.wasSought)
        holding.position = offset >= 0n ? offset : this.#context.offsets.resetOf(holding)
      holding.state = 'reading'
    }
    this.onStart()
    this.#fetcher.planSoon()
  }

  halt(partitions: Partition[], isLost: boolean): void {
    for (const holding of this.#find(partitions)) holding.state = isLost ? 'lost' : 'revoked'
    this.wake()
  }

  drain(partitions: Partition[]): Promise<void> {
    return this.#delivery.drain(this.#find(partitions))
  }

  forget(partitions: Partition[]): void {
    this.halt(partitions, true)
    for (const partition of partitions) this.#holdings.delete(keyOf(partition))
    this.#publish()
  }

  wake(): void {
    this.#delivery.notify()
    this.#fetcher.planSoon()
  }

  finished(): Position[] {
    return this.#context.offsets.finished()
  }

  silentMs(): number {
    return this.#delivery.silentMs()
  }

  seek(partition: Partition, offset: bigint): void {
    const holding = this.#holdings.get(keyOf(partition))
    if (!holding) {
      this.#earlySeeks?.set(keyOf(partition), offset)
      return
    }
    holding.wasSought = true
    const isInHand = this.#delivery.isInHand(holding)
    if (isInHand) holding.seek = offset
    // Workers go on finishing records meanwhile, so they must hear of it at once.
    if (!isInHand || this.#context.driver.workers) this.#context.offsets.jump(holding, offset)
    this.wake()
  }

  settle(): void {
    this.#earlySeeks = undefined
  }

  /** No further record is delivered until the result is called. */
  suspend(): () => void {
    return this.#delivery.suspend()
  }

  /** Waits for the records in hand, and lists the partitions with records that are not committed. */
  async unsaved(): Promise<Holding[]> {
    await this.#delivery.drain(this.#holdings.values())
    return this.#context.offsets.unsaved()
  }

  /** Goes back to where kafkajs would after a join. It would skip ahead to `LATEST`; this does not. */
  rewind(holdings: Holding[]): void {
    const { offsets } = this.#context
    for (const holding of holdings) {
      const committed = offsets.committed(holding)
      const position = committed >= 0n ? committed : offsets.resetOf(holding)
      if (position !== LATEST) offsets.move(holding, position)
    }
  }

  #find(partitions: Partition[]): Holding[] {
    return partitions.flatMap((partition) => this.#holdings.get(keyOf(partition)) ?? [])
  }

  /** `consumer.paused()` lists only assigned partitions. */
  #publish(): void {
    this.#context.group.subscriptionState.assign(toTopics(this.#holdings.values()))
  }
}
