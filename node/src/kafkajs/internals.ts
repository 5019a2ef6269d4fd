// The private parts of kafkajs 2.2.4 that the driver relies on.
import type { EventEmitter } from 'node:events'
import type { Socket } from 'node:net'
import type { KafkaMessage } from 'kafkajs'
import { isInstalled } from '../checks.js'
import { StickyrackError } from '../errors.js'
import type { Logger } from '../group/host.js'
import type { Address } from '../group/link.js'
import type { TopicPartitions } from '../types.js'

const SUPPORTED_VERSION = '2.2.4'

export interface KafkaError extends Error {
  type?: string
  code?: number
}

export interface Encoder {
  writeInt8(value: number): Encoder
  writeInt16(value: number): Encoder
  writeInt32(value: number): Encoder
  writeInt64(value: bigint): Encoder
  writeUVarInt(value: number): Encoder
  writeString(value: string | null): Encoder
  writeUVarIntString(value: string | null): Encoder
  writeBuffer(value: Buffer): Encoder
}

export interface Decoder {
  readInt8(): number
  readInt16(): number
  readInt32(): number
  readUVarInt(): number
  readString(): string | null
  readUVarIntString(): string | null
  readBytes(length: number): Buffer
}

export type Versions = Record<number, { minVersion: number; maxVersion: number } | undefined>

export interface Connection {
  broker: string
  clientId: string
  socket?: Socket
  requestTimeout: number
  bytesBuffered: number
  requestQueue: { pending: unknown[]; scheduleCheckPendingRequests(): void }
  logError(message: string): void
  connect(): Promise<unknown>
  isConnected(): boolean
  setVersions(versions: Versions): void
  setSupportAuthenticationProtocol(isSupported: boolean): void
  authenticate(): Promise<void>
  send(exchange: object): Promise<unknown>
}

export interface TopicRows<Row> {
  topic: string
  partitions: Row[]
}

export interface Cluster {
  /** With no address, the next of the user's seeds. */
  connectionPoolBuilder: { build(address?: Address): Promise<{ pool: Connection[] }> }
  brokerPool: {
    metadata: { brokers: Address[]; topicMetadata: object[] } | null
  }
  getNodeIds(): string[]
  refreshMetadata(): Promise<void>
  /** Shared with transactional producers, which record there what they commit. */
  committedOffsets(args: { groupId: string }): Record<string, Record<number, unknown> | undefined>
  markOffsetAsCommitted(args: object): void
}

export interface Assigner {
  name: string
  protocol(args: { topics: string[] }): { metadata: Buffer }
  assign(args: object): Promise<{ memberId: string; memberAssignment: Buffer }[]>
}

export interface ConsumerGroup {
  cluster: Cluster
  groupId: string
  topicsSubscribed: string[]
  topicConfigurations: Record<string, { fromBeginning: boolean }>
  assigners: Assigner[]
  logger: Logger & { info(message: string, fields: object): void }
  sessionTimeout: number
  rebalanceTimeout: number
  maxBytesPerPartition: number
  minBytes: number
  maxBytes: number
  maxWaitTime: number
  autoCommit: boolean
  autoCommitInterval: number | null
  autoCommitThreshold: number | null
  isolationLevel: number
  rackId: string
  metadataMaxAge: number
  subscriptionState: { assign(topics: TopicPartitions[]): void }
  isPaused(topic: string, partition: number): boolean
  seek(args: { topic: string; partition: number | string; offset: string }): void
  pause(topics: object[]): void
  resume(topics: object[]): void
}

export interface CommitRequest {
  topics?: TopicRows<{ partition: number | string; offset: unknown; metadata?: string | null }>[]
}

export interface Batch {
  readonly fetchedOffset: string
  readonly messages: KafkaMessage[]
  /** Past the markers and aborted records that follow the last message. */
  lastOffset(): string
}

export interface Runner {
  consumerGroup: ConsumerGroup
  logger: Logger
  instrumentationEmitter: { emitter: EventEmitter; emit(event: string, payload?: object): void }
  heartbeatInterval: number
  eachMessage: unknown
  eachBatch: unknown
  eachBatchAutoResolve: boolean
  retrier(attempt: (bail: unknown, retryCount: number) => Promise<void>): Promise<void>
  onCrash(error: unknown): Promise<void>
  start(): Promise<void>
  stop(): Promise<void>
  commitOffsets(request: CommitRequest): Promise<void>
  handleBatch(batch: Batch): Promise<void>
  processEachMessage(batch: Batch): Promise<void>
  processEachBatch(batch: Batch): Promise<void>
}

export interface Internals {
  Runner: { prototype: Runner }
  Batch: new (topic: string, fetchedOffset: string, data: object) => Batch
  Encoder: new () => Encoder
  Decoder: new (buffer: Buffer) => Decoder
  /** Reads a length, and then that many bytes of records. */
  decodeMessages(from: object): Promise<unknown[]>
  events: Record<string, string>
  createErrorFromCode(code: number): KafkaError
  /** The protocol's error codes by kafkajs's names for them. */
  isRebalancing(error: unknown): boolean
}

const RUNNER_METHODS = [
  'start',
  'stop',
  'commitOffsets',
  'handleBatch',
  'processEachMessage',
  'processEachBatch',
]

/** Loads kafkajs's private modules, having checked that they are the ones behind `consumer`. */
export function loadInternals(consumer: unknown): Internals {
  const { events, logger, resume } = (consumer ?? {}) as Record<string, unknown>
  const refuse = (problem: string): never => {
    throw new StickyrackError(
      'invalid_input',
      `stickyrack/kafkajs needs a consumer of kafkajs ${SUPPORTED_VERSION}, but ${problem}`,
    )
  }
  if (!events || typeof logger !== 'function' || typeof resume !== 'function') {
    refuse('it was given something else')
  }
  if (!isInstalled('kafkajs')) refuse('kafkajs is not installed where stickyrack can find it')
  const { version } = require('kafkajs/package.json')
  if (version !== SUPPORTED_VERSION) refuse(`kafkajs ${version} is installed`)
  const { createErrorFromCode } = require('kafkajs/src/protocol/error')
  const internals: Internals = {
    Runner: require('kafkajs/src/consumer/runner'),
    Batch: require('kafkajs/src/consumer/batch'),
    Encoder: require('kafkajs/src/protocol/encoder'),
    Decoder: require('kafkajs/src/protocol/decoder'),
    decodeMessages: require('kafkajs/src/protocol/requests/fetch/v4/decodeMessages'),
    events: require('kafkajs/src/consumer/instrumentationEvents').events,
    createErrorFromCode,
    isRebalancing: require('kafkajs/src/errors').isRebalancing,
  }
  if (events !== internals.events) {
    refuse(
      'this one comes from another copy than the one that stickyrack finds (see `npm ls kafkajs`; in a bundle, mark kafkajs as external)',
    )
  }
  const missing = RUNNER_METHODS.find((name) => !(name in internals.Runner.prototype))
  if (missing) refuse(`the installed one has been changed: its Runner has no ${missing}`)
  return internals
}
