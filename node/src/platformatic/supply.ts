// Moves a stream's records from its cursors to the workers, as far as those have room.
import { detached, type Task } from '../group/task.js'
import type { Workers } from '../group/workers.js'
import type { Cursor } from './cursor.js'
import type { BatchHead, Decoder } from './decoder.js'
import type { Fetcher } from './fetcher.js'
import type { Kafka, Message } from './library.js'
import type { Source } from './source.js'
import { traced } from './traced.js'

export class Supply {
  readonly #source: Source
  readonly #decoder: Decoder
  readonly #fetcher: Fetcher
  readonly #workers: Workers

  constructor(source: Source, decoder: Decoder, fetcher: Fetcher, workers: Workers) {
    this.#source = source
    this.#decoder = decoder
    this.#fetcher = fetcher
    this.#workers = workers
    fetcher.want()
  }

  wake(): void {
    const [source, workers] = [this.#source, this.#workers]
    if (source.signal.aborted) return
    for (const cursor of source.cursors.values()) {
      while (cursor.queued > 0 && source.isReading(cursor) && !workers.isFull(cursor)) {
        const length = Math.min(cursor.queued, workers.job.sliceSize)
        workers.add(
          cursor,
          Array.from({ length }, () => this.#take(cursor)),
        )
      }
    }
    this.#fetcher.schedule()
  }

  /** It is deserialized when its turn comes, so a bad record stops the workers only there. */
  #take(cursor: Cursor): Task {
    const { offset } = cursor
    const { firstOffset, firstTimestamp, partitionLeaderEpoch } = cursor.batch
    const head = { firstOffset, firstTimestamp, partitionLeaderEpoch }
    const record = cursor.shift()
    let bytes = 0
    const keep = <Bytes extends Buffer | null>(view: Bytes): Bytes => {
      bytes += view?.length ?? 0
      return detached(view)
    }
    record.key = keep(record.key)
    record.value = keep(record.value)
    record.headers = record.headers.map(([name, value]) => [keep(name), keep(value)])
    return { offset, key: record.key, bytes, open: () => this.#open(cursor, head, record, offset) }
  }

  #open(
    cursor: Cursor,
    head: BatchHead,
    record: Kafka.KafkaRecord,
    offset: bigint,
  ): Message | null {
    const decode = (): Message | null => this.#decoder.decode(cursor, head, record, offset)
    const { consumerReceivesChannel } = this.#source.context.client.library
    return consumerReceivesChannel.hasSubscribers ? traced(this.#source, record, decode) : decode()
  }
}
