// The members that are running in this process, for their metrics.
import { call } from '../native.js'
import type { Names } from './host.js'
import type { RawGroupMember, Sample } from './raw.js'

export interface Reading extends Sample {
  labels: Record<string, string>
}

const members = new Map<RawGroupMember, Names>()

/** A second member with the same names becomes `clientId#2`, so that no series appears twice. */
export function enrol(member: RawGroupMember, { group, clientId: given }: Names): void {
  const peers = [...members.values()].filter((names) => names.group === group)
  const taken = new Set(peers.map(({ clientId }) => clientId))
  let clientId = given
  for (let number = 2; taken.has(clientId); number++) clientId = `${given}#${number}`
  members.set(member, { group, clientId })
}

export function strikeOff(member: RawGroupMember): void {
  members.delete(member)
}

export function readAll(): Reading[] {
  return [...members].flatMap(([member, { group, clientId }]) =>
    call(() => member.metrics(performance.now())).map((sample) => ({
      ...sample,
      labels: { group, client_id: clientId, ...(sample.cause && { cause: sample.cause }) },
    })),
  )
}
