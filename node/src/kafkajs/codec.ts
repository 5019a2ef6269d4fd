// Kafka's wire types, on kafkajs's encoder and decoder. A layout serves every version of its
// message, also the flexible ones, whose lengths are varints and whose structures end in tags.
import type { Decoder, Encoder } from './internals.js'

export interface Format {
  version: number
  isFlexible: boolean
}

export interface Type<T> {
  read(from: Decoder, format: Format): T
  write(to: Encoder, value: T, format: Format): unknown
}

export type Value<Of> = Of extends Type<infer T> ? T : never

/** Fields that are `fixed` or `skipped` have no value. */
type Fields<Layout> = {
  [Name in keyof Layout as Value<Layout[Name]> extends undefined ? never : Name]: Value<
    Layout[Name]
  >
}

const UUID_BYTES = 16

export const int8: Type<number> = {
  read: (from) => from.readInt8(),
  write: (to, value) => to.writeInt8(value),
}

export const int16: Type<number> = {
  read: (from) => from.readInt16(),
  write: (to, value) => to.writeInt16(value),
}

export const int32: Type<number> = {
  read: (from) => from.readInt32(),
  write: (to, value) => to.writeInt32(value),
}

export const int64: Type<bigint> = {
  read: (from) => from.readBytes(8).readBigInt64BE(),
  write: (to, value) => to.writeInt64(value),
}

export const boolean: Type<boolean> = {
  read: (from) => from.readInt8() !== 0,
  write: (to, value) => to.writeInt8(Number(value)),
}

export const uuid: Type<bigint> = {
  read: (from) => BigInt(`0x${from.readBytes(UUID_BYTES).toString('hex')}`),
  write: (to, value) =>
    to.writeBuffer(Buffer.from(value.toString(16).padStart(2 * UUID_BYTES, '0'), 'hex')),
}

export const nullableString: Type<string | null> = {
  read: (from, { isFlexible }) => (isFlexible ? from.readUVarIntString() : from.readString()),
  write: (to, value, { isFlexible }) =>
    isFlexible ? to.writeUVarIntString(value) : to.writeString(value),
}

/** Here and in `bytes` and `array`, null is read as empty. */
export const string: Type<string> = {
  read: (from, format) => nullableString.read(from, format) ?? '',
  write: nullableString.write,
}

const length: Type<number> = {
  read: (from, { isFlexible }) =>
    Math.max(isFlexible ? from.readUVarInt() - 1 : from.readInt32(), 0),
  write: (to, value, { isFlexible }) =>
    isFlexible ? to.writeUVarInt(value + 1) : to.writeInt32(value),
}

export const bytes: Type<Buffer> = {
  read: (from, format) => from.readBytes(length.read(from, format)),
  write(to, value, format) {
    length.write(to, value.length, format)
    to.writeBuffer(value)
  },
}

/** None is written, and all are skipped. kafkajs's own reader takes a tag's size for one less. */
export const tags: Type<undefined> = {
  read(from, { isFlexible }) {
    for (let left = isFlexible ? from.readUVarInt() : 0; left > 0; left--) {
      from.readUVarInt()
      from.readBytes(from.readUVarInt())
    }
  },
  write: (to, _, { isFlexible }) => isFlexible && to.writeUVarInt(0),
}

export function array<T>(item: Type<T>): Type<T[]> {
  return {
    read(from, format) {
      const items: T[] = []
      for (let left = length.read(from, format); left > 0; left--)
        items.push(item.read(from, format))
      return items
    },
    write(to, items, format) {
      length.write(to, items.length, format)
      for (const value of items) item.write(to, value, format)
    },
  }
}

export function struct<Layout extends Record<string, Type<unknown>>>(
  layout: Layout,
): Type<Fields<Layout>> {
  const fields = Object.entries(layout)
  return {
    read(from, format) {
      const result: Record<string, unknown> = {}
      for (const [name, type] of fields) result[name] = type.read(from, format)
      tags.read(from, format)
      return result as Fields<Layout>
    },
    write(to, value: Record<string, unknown>, format) {
      for (const [name, type] of fields) type.write(to, value[name], format)
      tags.write(to, undefined, format)
    },
  }
}

/** A field of only these versions. In others it is read as `absent`. */
export function between<T>(first: number, last: number, type: Type<T>, absent?: T): Type<T> {
  const has = ({ version }: Format): boolean => version >= first && version <= last
  return {
    read: (from, format) => (has(format) ? type.read(from, format) : (absent as T)),
    write: (to, value, format) => has(format) && type.write(to, value, format),
  }
}

export function since<T>(first: number, type: Type<T>, absent?: T): Type<T> {
  return between(first, Number.POSITIVE_INFINITY, type, absent)
}

/** A field of a request that always has this value. */
export function fixed<T>(type: Type<T>, value: T): Type<undefined> {
  return { ...skipped(type), write: (to, _, format) => type.write(to, value, format) }
}

/** A field of a response that nothing needs. */
export function skipped<T>(type: Type<T>): Type<undefined> {
  return { read: (from, format) => void type.read(from, format), write() {} }
}

export interface Api<Request, Response> {
  name: string
  key: number
  versions: [oldest: number, newest: number]
  firstFlexible: number
  request: Type<Request>
  response: Type<Response>
}

export function api<Request, Response>(definition: Api<Request, Response>): Api<Request, Response> {
  return definition
}
