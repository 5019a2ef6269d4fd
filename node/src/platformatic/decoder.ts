// Makes the library's messages from records. The library does so as it fetches; this does so as
// it delivers, so that a record which fails to deserialize takes none before it along.
import type { Cursor } from './cursor.js'
import type { Callback, Kafka, Library, Message } from './library.js'
import type { Source } from './source.js'

type PayloadType = Kafka.BeforeHookPayloadType
type Deserializers = Kafka.Deserializers<unknown, unknown, unknown, unknown>
type Commit = Message['commit']

/** What a message takes from its batch. */
export type BatchHead = Pick<
  Kafka.RecordsBatch,
  'firstOffset' | 'firstTimestamp' | 'partitionLeaderEpoch'
>

interface Failure {
  error: unknown
  payloadType: PayloadType
}

const asItIs = (data: unknown): unknown => data

function toJSON(this: Message): ReturnType<Message['toJSON']> {
  const { key, value, topic, partition, leaderEpoch, metadata } = this
  const headers = this.headerEntries.map((entry) => [...entry] as [unknown, unknown])
  const [timestamp, offset] = [String(this.timestamp), String(this.offset)]
  return { key, value, headers, topic, partition, timestamp, offset, leaderEpoch, metadata }
}

export class Decoder {
  readonly #source: Source
  readonly #library: Library
  readonly #deserializers: Deserializers
  readonly #commitFor: (cursor: Cursor, offset: bigint, leaderEpoch: number) => Commit
  readonly #counter: { inc(): void } | undefined
  readonly #hook: Kafka.BeforeDeserializationHook | undefined
  readonly #hookFailures = new WeakMap<object, Failure>()

  constructor(
    source: Source,
    commitFor: (cursor: Cursor, offset: bigint, epoch: number) => Commit,
  ) {
    const { library, settings } = source.context.client
    const { deserializers: given, registry, beforeDeserialization } = source.options
    this.#source = source
    this.#library = library
    this.#commitFor = commitFor
    this.#deserializers = {
      key: given?.key ?? asItIs,
      value: given?.value ?? asItIs,
      headerKey: given?.headerKey ?? asItIs,
      headerValue: given?.headerValue ?? asItIs,
    }
    this.#hook = registry?.getBeforeDeserializationHook() ?? beforeDeserialization
    // The library's stream has registered it.
    const counter = settings.metrics?.registry.getSingleMetric('kafka_consumed_messages')
    this.#counter = (counter as Counter | undefined)?.labels(settings.metrics?.labels ?? {})
  }

  get hasHook(): boolean {
    return this.#hook !== undefined
  }

  /** Runs the hook on each payload in turn. Its failure is raised when that record's turn comes. */
  async prepare({ topic, partition }: Cursor, batches: Kafka.RecordsBatch[]): Promise<void> {
    for (const record of batches.flatMap(({ records }) => records)) {
      const message = Object.assign(record, { topic, partition })
      const payloads: [Buffer | null, PayloadType][] = [
        [record.key, 'key'],
        [record.value, 'value'],
      ]
      for (const [key, value] of record.headers)
        payloads.push([key, 'headerKey'], [value, 'headerValue'])
      for (const [payload, payloadType] of payloads) {
        if (this.#source.signal.aborted) return
        try {
          await new Promise<void>((resolve, reject) => {
            const done: Callback = (error) => (error ? reject(error) : resolve())
            this.#hook?.(payload, payloadType, message, done)?.then?.(() => resolve(), reject)
          })
        } catch (error) {
          this.#hookFailures.set(record, { error, payloadType })
          if (!this.#source.options.onDeserializationError) return
          break
        }
      }
    }
  }

  /** Null for a record that the application skips. Throws the error that fails the stream. */
  decode(
    cursor: Cursor,
    batch: BatchHead,
    record: Kafka.KafkaRecord,
    offset: bigint,
  ): Message | null {
    const message: Message = {
      key: record.key ?? undefined,
      value: record.value ?? undefined,
      headers: new Map(),
      headerEntries: [],
      topic: cursor.topic,
      partition: cursor.partition,
      timestamp: batch.firstTimestamp + record.timestampDelta,
      offset,
      leaderEpoch: batch.partitionLeaderEpoch,
      commit: this.#commitFor(cursor, offset, batch.partitionLeaderEpoch),
      metadata: { consumer: cursor.holding.member },
      toJSON,
    }
    const hookFailure = this.#hook && this.#hookFailures.get(record)
    if (hookFailure && !this.#source.options.onDeserializationError) throw hookFailure.error
    const failure = hookFailure ?? this.#deserialize(message, record)
    if (failure) {
      const action = this.#askAbout(failure, message, batch, record)
      const { CONTINUE, SKIP } = this.#library.DeserializationErrorActions
      if (action === SKIP) return null
      if (action !== CONTINUE) {
        const cause = failure.error as Error
        throw hookFailure
          ? cause
          : new this.#library.UserError('Failed to deserialize a message.', { cause })
      }
      // What was not deserialized is delivered as bytes.
      if (hookFailure || failure.payloadType.startsWith('header')) {
        message.headerEntries = record.headers.map(([key, value]) => [key, value])
        message.headers = new Map(message.headerEntries)
      }
      message.metadata.deserializationError = failure
    }
    this.#counter?.inc()
    return message
  }

  #deserialize(message: Message, record: Kafka.KafkaRecord): Failure | undefined {
    const { key, value, headerKey, headerValue } = this.#deserializers
    const { headers, headerEntries, topic, partition } = message
    const raw = record as Kafka.MessageToConsume
    raw.topic = topic
    raw.partition = partition
    let payloadType: PayloadType = 'key'
    try {
      for (const [name, content] of record.headers) {
        payloadType = 'headerKey'
        const decodedName = headerKey(name ?? undefined, raw)
        payloadType = 'headerValue'
        const decodedContent = headerValue(content ?? undefined, raw)
        headers.set(decodedName, decodedContent)
        headerEntries.push([decodedName, decodedContent])
      }
      payloadType = 'key'
      message.key = key(record.key ?? undefined, headers, raw)
      payloadType = 'value'
      message.value = value(record.value ?? undefined, headers, raw)
      return undefined
    } catch (error) {
      return { error, payloadType }
    } finally {
      if (raw.metadata) Object.assign(message.metadata, raw.metadata)
    }
  }

  #askAbout(
    failure: Failure,
    { topic, partition, offset, timestamp, commit }: Message,
    { firstTimestamp, firstOffset }: BatchHead,
    record: Kafka.KafkaRecord,
  ): Kafka.DeserializationErrorAction {
    const { onDeserializationError, onCorruptedMessage = () => true } = this.#source.options
    const { FAIL, SKIP } = this.#library.DeserializationErrorActions
    try {
      if (onDeserializationError)
        return onDeserializationError({
          ...failure,
          record,
          topic,
          partition,
          offset,
          timestamp,
          commit,
        })
      const { error } = failure
      return onCorruptedMessage(
        record,
        topic,
        partition,
        firstTimestamp,
        firstOffset,
        commit,
        error,
      )
        ? FAIL
        : SKIP
    } catch (cause) {
      throw new this.#library.UserError('Failed to process a message.', { cause: cause as Error })
    }
  }
}

interface Counter {
  labels(labels: object): { inc(): void }
}
