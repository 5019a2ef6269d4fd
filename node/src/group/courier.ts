// Carries the member's requests to the coordinator, each lane on a connection of its own.
import { explain } from '../errors.js'
import type { Host } from './host.js'
import type { Address, Connection, JoinReply, Lane, Reply } from './link.js'
import type { Body, Event, Request } from './raw.js'

interface Open {
  connection: Promise<Connection>
  closing: AbortController
  isHungUp: boolean
}

type Answer = Reply & Body

const MOST_CAUSES = 10
const NO_BODY = { kind: 'None' } as const

export class Courier {
  readonly #host: Host
  readonly #lanes = new Map<Lane, Open>()
  /** Why requests have failed since the last answer. */
  readonly #causes = new Set<string>()
  #coordinator: Address | undefined
  #lastJoin: JoinReply | undefined

  constructor(host: Host) {
    this.#host = host
  }

  /** Sends the request once. Resolves with nothing if its lane was hung up meanwhile. */
  async send(ticket: number, lane: Lane, request: Request): Promise<Event | undefined> {
    const open = this.#lanes.get(lane) ?? this.#open(lane)
    try {
      const answer = await this.#ask(await open.connection, request)
      if (open.isHungUp) return undefined
      this.#causes.clear()
      if (answer.kind === 'Join') this.#lastJoin = answer
      const hasBody = answer.code === 0 || answer.kind === 'Join'
      return { kind: 'Reply', ticket, code: answer.code, body: hasBody ? answer : NO_BODY }
    } catch (error) {
      if (open.isHungUp) return undefined
      this.#close(lane, open)
      const cause = explain(error)
      this.#noteCause(cause)
      const code = this.#host.link.refusal(error)
      if (code !== undefined) return { kind: 'Reply', ticket, code, body: NO_BODY }
      return { kind: 'Failed', ticket, cause }
    }
  }

  hangUp(lane: Lane, findAgain: boolean): void {
    if (findAgain) this.#coordinator = undefined
    const open = this.#lanes.get(lane)
    if (!open) return
    open.isHungUp = true
    this.#close(lane, open)
  }

  /** The member logs the first failure of a series, but a later one may say why it lasts. */
  #noteCause(cause: string): void {
    if (this.#causes.has(cause) || this.#causes.size === MOST_CAUSES) return
    if (this.#causes.add(cause).size > 1)
      this.#host.logger.warn(`stickyrack still cannot reach the coordinator: ${cause}`)
  }

  /** A late failure on an old connection must not cost its successor. */
  #close(lane: Lane, open: Open): void {
    if (this.#lanes.get(lane) === open) this.#lanes.delete(lane)
    open.closing.abort()
  }

  #open(lane: Lane): Open {
    const closing = new AbortController()
    const open = { closing, isHungUp: false, connection: this.#connect(lane, closing.signal) }
    this.#lanes.set(lane, open)
    return open
  }

  async #connect(lane: Lane, signal: AbortSignal): Promise<Connection> {
    const { link } = this.#host
    const address = this.#coordinator ?? (await link.findCoordinator(signal))
    signal.throwIfAborted()
    this.#coordinator = address
    return link.connect(address, lane, signal)
  }

  async #ask(connection: Connection, request: Request): Promise<Answer> {
    const { stockAssignors } = this.#host
    switch (request.kind) {
      case 'Join': {
        const { memberId, sessionMs, rebalanceMs, reason, protocol, subscription, topics } = request
        const stock = stockAssignors
          .filter(({ name }) => name !== protocol)
          .map((assignor) => ({ name: assignor.name, metadata: assignor.subscription(topics) }))
        const protocols = [{ name: protocol, metadata: subscription }, ...stock]
        const reply = await connection.join({ memberId, sessionMs, rebalanceMs, reason, protocols })
        return { ...reply, kind: 'Join' }
      }
      case 'Sync': {
        const { identity, protocol } = request
        const stock = stockAssignors.find(({ name }) => name === protocol)
        const assignments =
          request.assignments ?? (await stock?.assign(this.#lastJoin as JoinReply))
        return { ...(await connection.sync(identity, protocol, assignments ?? [])), kind: 'Sync' }
      }
      case 'Heartbeat':
        return { ...(await connection.heartbeat(request.identity)), kind: 'None' }
      case 'Leave':
        return { ...(await connection.leave(request.memberId, request.reason)), kind: 'None' }
      case 'Commit':
        return { ...(await connection.commit(request.identity, request.offsets)), kind: 'Offsets' }
      case 'Offsets':
        return { ...(await connection.offsets(request.partitions)), kind: 'Offsets' }
      case 'Metadata':
        return { ...(await connection.metadata(request.topics)), kind: 'Metadata' }
      case 'Describe':
        return { ...(await connection.describe()), kind: 'Group' }
    }
  }
}
