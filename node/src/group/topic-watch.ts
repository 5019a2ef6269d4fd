import { pause } from './async.js'
import type { Client, Metadata } from './client.js'

const MISSING_TOPIC_POLL_MS = 5000

/** Notices when topics appear, grow or vanish, and for a leader with a rack when replicas move. */
export class TopicWatch {
  readonly #client: Client
  readonly #onChange: () => void
  #watching = new AbortController()

  constructor(client: Client, onChange: () => void) {
    this.#client = client
    this.#onChange = onChange
  }

  /** `assigned` is the metadata on which this member, as leader, assigned. */
  start(topics: string[], assigned: Metadata | undefined): void {
    this.stop()
    this.#watching = new AbortController()
    if (topics.length > 0) void this.#watch(topics, assigned, this.#watching.signal)
  }

  stop(): void {
    this.#watching.abort()
  }

  async #watch(
    topics: string[],
    assigned: Metadata | undefined,
    signal: AbortSignal,
  ): Promise<void> {
    const { link, settings } = this.#client
    // Broker ids, unlike racks and leaders, stay the same while a broker is down.
    const shape = (replicas: number[][] = []): unknown =>
      assigned && settings.rack ? replicas : replicas.length
    const describe = (metadata: Metadata): string =>
      JSON.stringify(topics.map((topic) => shape(metadata.topics.get(topic))))
    const look = (): Promise<Metadata | undefined> => link.metadata(topics).catch(() => undefined)

    let known = assigned ?? (await look())
    for (;;) {
      const limit = known?.topics.size === topics.length ? Infinity : MISSING_TOPIC_POLL_MS
      await pause(Math.max(100, Math.min(settings.metadataMaxAgeMs, limit)), signal)
      const current = signal.aborted ? undefined : await look()
      if (signal.aborted) return
      if (known && current && describe(known) !== describe(current)) return this.#onChange()
      known ??= current
    }
  }
}
