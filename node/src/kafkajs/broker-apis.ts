// The requests that any broker answers. kafkajs's own stop at versions with no topic ids.
import {
  api,
  array,
  between,
  boolean,
  bytes,
  fixed,
  int8,
  int16,
  int32,
  int64,
  nullableString,
  since,
  skipped,
  string,
  struct,
  uuid,
  type Value,
} from './codec.js'

export const ApiVersions = api({
  name: 'ApiVersions',
  key: 18,
  versions: [0, 0],
  firstFlexible: 3,
  request: struct({}),
  response: struct({
    code: int16,
    apis: array(struct({ key: int16, minVersion: int16, maxVersion: int16 })),
  }),
})

export const Metadata = api({
  name: 'Metadata',
  key: 3,
  versions: [4, 12],
  firstFlexible: 9,
  request: struct({
    topics: array(struct({ id: since(10, fixed(uuid, 0n)), name: string })),
    mayCreate: fixed(boolean, false),
    clusterOperations: between(8, 10, fixed(boolean, false)),
    topicOperations: since(8, fixed(boolean, false)),
  }),
  response: struct({
    throttle: skipped(int32),
    brokers: array(struct({ nodeId: int32, host: string, port: int32, rack: nullableString })),
    clusterId: nullableString,
    controllerId: int32,
    topics: array(
      struct({
        code: int16,
        name: string,
        id: since(10, uuid, 0n),
        isInternal: boolean,
        partitions: array(
          struct({
            partitionErrorCode: int16,
            partitionId: int32,
            leader: int32,
            leaderEpoch: since(7, skipped(int32)),
            replicas: array(int32),
            isr: array(int32),
            offlineReplicas: since(5, array(int32), []),
          }),
        ),
        operations: since(8, skipped(int32)),
      }),
    ),
    operations: between(8, 10, skipped(int32)),
  }),
})

export type ClusterView = Value<typeof Metadata.response>

export const ListOffsets = api({
  name: 'ListOffsets',
  key: 2,
  versions: [2, 3],
  firstFlexible: 6,
  request: struct({
    replicaId: fixed(int32, -1),
    isolationLevel: int8,
    topics: array(
      struct({ topic: string, partitions: array(struct({ partition: int32, timestamp: int64 })) }),
    ),
  }),
  response: struct({
    throttle: skipped(int32),
    topics: array(
      struct({
        topic: string,
        partitions: array(
          struct({ partition: int32, code: int16, timestamp: skipped(int64), offset: int64 }),
        ),
      }),
    ),
  }),
})

const LAST_FETCH_BY_NAME = 12

const fetchedPartition = struct({
  partition: int32,
  code: int16,
  highWatermark: int64,
  lastStableOffset: skipped(int64),
  logStartOffset: since(5, skipped(int64)),
  abortedTransactions: array(struct({ producerId: int64, firstOffset: int64 })),
  preferredReplica: since(11, int32, -1),
  records: bytes,
})

export type FetchedPartition = Value<typeof fetchedPartition>

/** By topic id where the broker can, so that no position is read in a topic that was made again. */
export const Fetch = api({
  name: 'Fetch',
  key: 1,
  versions: [4, 13],
  firstFlexible: 12,
  request: struct({
    replicaId: fixed(int32, -1),
    maxWaitMs: int32,
    minBytes: int32,
    maxBytes: int32,
    isolationLevel: int8,
    sessionId: since(7, fixed(int32, 0)),
    sessionEpoch: since(7, fixed(int32, -1)),
    topics: array(
      struct({
        topic: between(0, LAST_FETCH_BY_NAME, string),
        id: since(LAST_FETCH_BY_NAME + 1, uuid),
        partitions: array(
          struct({
            partition: int32,
            leaderEpoch: since(9, fixed(int32, -1)),
            offset: int64,
            lastFetchedEpoch: since(12, fixed(int32, -1)),
            logStartOffset: since(5, fixed(int64, -1n)),
            maxBytes: int32,
          }),
        ),
      }),
    ),
    forgotten: since(7, fixed(array(int32), [])),
    rackId: since(11, string),
  }),
  response: struct({
    /** kafkajs's connection holds its next request back for this long. */
    clientSideThrottleTime: int32,
    code: since(7, int16, 0),
    sessionId: since(7, skipped(int32)),
    topics: array(
      struct({
        topic: between(0, LAST_FETCH_BY_NAME, string, ''),
        id: since(LAST_FETCH_BY_NAME + 1, uuid, 0n),
        partitions: array(fetchedPartition),
      }),
    ),
  }),
})

export const FetchByName: typeof Fetch = { ...Fetch, versions: [4, LAST_FETCH_BY_NAME] }
