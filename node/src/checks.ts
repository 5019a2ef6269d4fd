// N-API coerces silently (1.9 becomes 1, half a surrogate pair becomes U+FFFD), so values are
// checked here, where their place can be named.
import { inspect, types } from 'node:util'
import { type ErrorCode, StickyrackError } from './errors.js'

export const MAX_INT32 = 2 ** 31 - 1

export function refuse(
  place: string,
  expected: string,
  value: unknown,
  code: ErrorCode = 'invalid_input',
): never {
  const shown = inspect(value, { depth: 0, maxStringLength: 60, maxArrayLength: 5 })
  throw new StickyrackError(code, `${place} must be ${expected}, not ${shown}`)
}

export function text(value: unknown, place: string, code?: ErrorCode): string {
  if (typeof value !== 'string') refuse(place, 'a string', value, code)
  if (/\p{Surrogate}/u.test(value)) refuse(place, 'well-formed Unicode', value, code)
  return value
}

export function optionalText(value: unknown, place: string): string | null {
  return value === undefined || value === null ? null : text(value, place)
}

/** An option that is a name or a path, if it is given. */
export function checkName(value: string | undefined, name: string): string | undefined {
  if (value === '') refuse(name, 'a string with some text', value, 'invalid_option')
  return value === undefined ? value : text(value, name, 'invalid_option')
}

export function integer(value: unknown, place: string, least: number, most: number): number {
  if (typeof value !== 'number' || !Number.isInteger(value) || value < least || value > most) {
    refuse(place, `a whole number from ${least} to ${most}`, value)
  }
  return value
}

export function bytes(value: unknown, place: string): Uint8Array {
  return types.isUint8Array(value) ? value : refuse(place, 'a Buffer or Uint8Array', value)
}

/** Converts each item of an array; a hole counts as `undefined`. */
export function list<T, U>(
  value: readonly T[],
  place: string,
  convert: (item: T, place: string) => U,
): U[] {
  if (!Array.isArray(value)) refuse(place, 'an array', value)
  return Array.from(value, (item, index) => convert(item, `${place}[${index}]`))
}

/** False for a Map and its like, whose content `Object.entries` would not show. */
export function isRecord(value: unknown): boolean {
  return Object.prototype.toString.call(value) === '[object Object]'
}

/** Refuses anything but an object, and with `keys` any other key. */
export function record<T>(value: T, place: string, keys?: readonly string[]): T {
  if (!isRecord(value)) refuse(place, 'an object', value)
  const unknown = keys && Object.keys(value as object).find((key) => !keys.includes(key))
  if (keys && unknown !== undefined) refuse(`a key of ${place}`, keys.join(' or '), unknown)
  return value
}

/** False also in a bundle, whose copy of a client this package cannot reach. */
export function isInstalled(name: string): boolean {
  try {
    require.resolve(name)
    return true
  } catch {
    return false
  }
}
