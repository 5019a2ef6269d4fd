// Writes a group in the core's flat layout, so that a rebalance crosses into Rust once.
import { integer, MAX_INT32, optionalText, refuse, text } from './checks.js'
import { checkSize } from './native.js'
import type { Topic } from './types.js'

export class FlatWriter {
  #ints = new Int32Array(1024)
  #intCount = 0
  #bytes = Buffer.allocUnsafe(2048)
  #byteCount = 0

  get ints(): Int32Array {
    return this.#ints.subarray(0, this.#intCount)
  }

  get bytes(): Uint8Array {
    return this.#bytes.subarray(0, this.#byteCount)
  }

  int(value: number): void {
    if (this.#intCount === this.#ints.length) {
      const grown = new Int32Array(2 * this.#intCount)
      grown.set(this.#ints)
      this.#ints = grown
    }
    this.#ints[this.#intCount++] = value
  }

  text(value: string | null): void {
    this.blob(value === null ? null : Buffer.from(value))
  }

  blob(value: Uint8Array | null): void {
    this.int(value?.length ?? -1)
    if (value === null) return
    const end = this.#byteCount + value.length
    if (end > this.#bytes.length) this.#bytes = Buffer.concat([this.bytes], 2 * end)
    this.#bytes.set(value, this.#byteCount)
    this.#byteCount = end
  }
}

function numberRacks(topics: [string, Topic][]): Map<string, number> {
  const racks = new Map<string, number>()
  for (const [name, topic] of topics) {
    if (!Array.isArray(topic)) continue
    for (const replicas of topic) {
      if (!Array.isArray(replicas)) refuse(`a partition of ${name}`, 'an array of racks', replicas)
      for (const rack of replicas) {
        if (!racks.has(rack) && optionalText(rack, `a rack of ${name}`)) racks.set(rack, racks.size)
      }
    }
  }
  return racks
}

/** Starts a group with its rack and topic tables. */
export function writeTopics(topics: [string, Topic][]): FlatWriter {
  checkSize(topics.map(([, topic]) => topic))
  const flat = new FlatWriter()
  const racks: Map<string | null, number> = numberRacks(topics)
  flat.int(racks.size)
  for (const rack of racks.keys()) flat.text(rack)
  flat.int(topics.length)
  for (const [name, topic] of topics) {
    flat.text(text(name, 'a topic name'))
    if (!Array.isArray(topic)) {
      flat.int(integer(topic, `topics.${name}`, 0, MAX_INT32))
      flat.int(0)
      continue
    }
    flat.int(topic.length)
    flat.int(1)
    for (const replicas of topic) {
      flat.int(replicas.length)
      for (const rack of replicas) flat.int(racks.get(rack) ?? -1)
    }
  }
  return flat
}
