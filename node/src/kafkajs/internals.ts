// The private parts of kafkajs 2.2.4 that the adapter relies on.
import { isInstalled } from '../checks.js'
import { StickyrackError } from '../errors.js'
import type { Logger } from '../group/client.js'
import type { TopicPartitions } from '../types.js'

const SUPPORTED_VERSION = '2.2.4'

export interface KafkaError extends Error {
  type?: string
  retriable?: boolean
}

export interface Connection {
  rejectRequests(error: Error): void
}

type RequestBuilder = (args: object) => { response: object }

export interface TopicRows<Row> {
  topic: string
  partitions: Row[]
}

export interface FetchedPartition {
  partition: number
  errorCode: number
  preferredReadReplica?: number
  messages: unknown[]
}

export interface ClusterMetadata {
  brokers: { nodeId: number; rack: string | null }[]
  topicMetadata: {
    topic: string
    partitionMetadata: { partitionId: number; leader: number; replicas: number[] }[]
  }[]
}

export interface Broker {
  connectionPool: {
    pool: Connection[]
    getConnection(index: number): Promise<Connection>
    getConnectionByRequest(request: { request: { apiKey: number } }): Promise<Connection>
  }
  connect(): Promise<void>
  disconnect(): Promise<void>
  lookupRequest(apiKey: number, definition: unknown): RequestBuilder
  metadata(topics: string[]): Promise<ClusterMetadata>
  findGroupCoordinator(
    args: object,
  ): Promise<{ coordinator: { nodeId: number; host: string; port: number } }>
  joinGroup(args: object): Promise<{
    errorCode: number
    generationId: number
    groupProtocol: string
    leaderId: string
    memberId: string
    members: { memberId: string; groupInstanceId?: string | null; memberMetadata: Buffer }[]
  }>
  describeGroups(
    args: object,
  ): Promise<{ groups: { members: { memberId: string; memberMetadata: Buffer }[] }[] }>
  syncGroup(args: object): Promise<{ errorCode: number; memberAssignment: Buffer | null }>
  heartbeat(args: object): Promise<{ errorCode: number }>
  leaveGroup(args: object): Promise<unknown>
  listOffsets(args: object): Promise<{ responses: { partitions: { errorCode: number }[] }[] }>
  offsetCommit(args: object): Promise<{ responses: TopicRows<{ errorCode: number }>[] }>
  offsetFetch(args: object): Promise<{
    errorCode?: number
    responses: TopicRows<{ partition: number; offset: string; errorCode: number }>[]
  }>
  fetch(
    args: object,
  ): Promise<{ responses: { topicName: string; partitions: FetchedPartition[] }[] }>
}

export interface Cluster {
  targetTopics: Set<string>
  rootLogger: unknown
  connectionPoolBuilder: { build(address: { host: string; port: number }): Promise<unknown> }
  brokerPool: {
    metadata: ClusterMetadata | null
    versions: Record<number, { maxVersion: number }> | null
    createBroker(options: object): Broker
    findConnectedBroker(): Promise<Broker>
  }
  refreshMetadata(): Promise<void>
  refreshMetadataIfNecessary(): Promise<void>
  findBroker(args: { nodeId: number }): Promise<Broker>
  fetchTopicsOffset(topics: object[]): Promise<TopicRows<{ partition: number; offset: string }>[]>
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
  seekOffset: {
    has(topic: string, partition: number): boolean
    pop(topic: string, partition: number): { offset: string } | undefined
  }
  subscriptionState: { assign(topics: TopicPartitions[]): void }
  connect(): Promise<void>
  isPaused(topic: string, partition: number): boolean
  seek(args: object): void
  resume(topics: object[]): void
}

export interface CommitRequest {
  topics?: TopicRows<{ partition: number | string; offset: unknown; metadata?: string | null }>[]
}

export interface Runner {
  consumerGroup: ConsumerGroup
  instrumentationEmitter: { emit(event: string, payload: object): void }
  fetchManager: unknown
  heartbeatInterval: number
  eachMessage: unknown
  eachBatchAutoResolve: boolean
  retrier(attempt: (bail: unknown, retryCount: number) => Promise<void>): Promise<void>
  onCrash(error: unknown): Promise<void>
  start(): Promise<void>
  stop(): Promise<void>
  commitOffsets(request: CommitRequest): Promise<void>
  handleBatch(batch: unknown): Promise<void>
}

export interface Internals {
  Runner: { prototype: Runner }
  Batch: new (topic: string, fetchedOffset: string, data: FetchedPartition) => unknown
  events: Record<string, string>
  createErrorFromCode(code: number): KafkaError
  isRebalancing(error: unknown): boolean
  isKafkaJSError(error: unknown): boolean
  KafkaJSConnectionError: new (message: string) => Error
}

const RUNNER_METHODS = ['start', 'stop', 'commitOffsets', 'handleBatch', 'heartbeat']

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
  const internals: Internals = {
    Runner: require('kafkajs/src/consumer/runner'),
    Batch: require('kafkajs/src/consumer/batch'),
    events: require('kafkajs/src/consumer/instrumentationEvents').events,
    ...require('kafkajs/src/protocol/error'),
    ...require('kafkajs/src/errors'),
  }
  if (events !== internals.events) {
    refuse(
      'this one comes from another copy than the one that stickyrack finds (see `npm ls kafkajs`)',
    )
  }
  const missing = RUNNER_METHODS.find((name) => !(name in internals.Runner.prototype))
  if (missing) refuse(`the installed one has been changed: its Runner has no ${missing}`)
  return internals
}

/**
 * A view of a broker whose requests also carry `fields`, and whose responses keep their error
 * codes. kafkajs would throw the first one, and with it every other partition's answer.
 */
export function lenient(broker: Broker, fields: object = {}): Broker {
  const view: Broker = Object.create(broker)
  view.lookupRequest = (apiKey, definition) => (args) => {
    const request = broker.lookupRequest(apiKey, definition)({ ...args, ...fields })
    return { ...request, response: { ...request.response, parse: async (data: unknown) => data } }
  }
  return view
}
