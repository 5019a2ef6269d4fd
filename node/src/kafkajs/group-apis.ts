// The coordinator's requests. kafkajs's own stop at versions with no stable offsets, no instance id
// in a commit or a description, and no reason for a join; and they throw the broker's codes.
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
} from './codec.js'

const throttle = (first: number) => since(first, skipped(int32))
const instanceId = (first: number) => since(first, nullableString, null)

export const FindCoordinator = api({
  name: 'GroupCoordinator',
  key: 10,
  versions: [0, 2],
  firstFlexible: 3,
  request: struct({ groupId: string, keyType: since(1, fixed(int8, 0)) }),
  response: struct({
    throttle: throttle(1),
    code: int16,
    message: since(1, skipped(string)),
    nodeId: int32,
    host: string,
    port: int32,
  }),
})

export const JoinGroup = api({
  name: 'JoinGroup',
  key: 11,
  versions: [1, 9],
  firstFlexible: 6,
  request: struct({
    groupId: string,
    sessionMs: int32,
    rebalanceMs: int32,
    memberId: string,
    instanceId: instanceId(5),
    protocolType: fixed(string, 'consumer'),
    protocols: array(struct({ name: string, metadata: bytes })),
    reason: since(8, string),
  }),
  response: struct({
    throttle: throttle(2),
    code: int16,
    generation: int32,
    protocolType: since(7, skipped(string)),
    protocol: string,
    leader: string,
    skipAssignment: since(9, boolean, false),
    memberId: string,
    members: array(struct({ memberId: string, instanceId: instanceId(5), subscription: bytes })),
  }),
})

/** JoinGroup's first version with an instance id. */
export const STATIC_JOIN = 5

export const SyncGroup = api({
  name: 'SyncGroup',
  key: 14,
  versions: [0, 5],
  firstFlexible: 4,
  request: struct({
    groupId: string,
    generation: int32,
    memberId: string,
    instanceId: instanceId(3),
    protocolType: since(5, fixed(string, 'consumer')),
    protocol: since(5, string),
    assignments: array(struct({ memberId: string, assignment: bytes })),
  }),
  response: struct({
    throttle: throttle(1),
    code: int16,
    protocolType: since(5, skipped(string)),
    protocol: since(5, skipped(string)),
    assignment: bytes,
  }),
})

export const Heartbeat = api({
  name: 'Heartbeat',
  key: 12,
  versions: [0, 4],
  firstFlexible: 4,
  request: struct({
    groupId: string,
    generation: int32,
    memberId: string,
    instanceId: instanceId(3),
  }),
  response: struct({ throttle: throttle(1), code: int16 }),
})

export const LeaveGroup = api({
  name: 'LeaveGroup',
  key: 13,
  versions: [0, 5],
  firstFlexible: 4,
  request: struct({
    groupId: string,
    memberId: between(0, 2, string),
    members: since(
      3,
      array(struct({ memberId: string, instanceId: nullableString, reason: since(5, string) })),
    ),
  }),
  response: struct({
    throttle: throttle(1),
    code: int16,
    members: since(
      3,
      skipped(array(struct({ memberId: string, instanceId: string, code: int16 }))),
    ),
  }),
})

export const OffsetCommit = api({
  name: 'OffsetCommit',
  key: 8,
  versions: [2, 8],
  firstFlexible: 8,
  request: struct({
    groupId: string,
    generation: int32,
    memberId: string,
    instanceId: instanceId(7),
    retentionMs: between(2, 4, fixed(int64, -1n)),
    topics: array(
      struct({
        topic: string,
        partitions: array(
          struct({
            partition: int32,
            offset: int64,
            leaderEpoch: since(6, fixed(int32, -1)),
            metadata: nullableString,
          }),
        ),
      }),
    ),
  }),
  response: struct({
    throttle: throttle(3),
    topics: array(
      struct({ topic: string, partitions: array(struct({ partition: int32, code: int16 })) }),
    ),
  }),
})

export const OffsetFetch = api({
  name: 'OffsetFetch',
  key: 9,
  versions: [2, 7],
  firstFlexible: 6,
  request: struct({
    groupId: string,
    topics: array(struct({ topic: string, partitions: array(int32) })),
    requireStable: since(7, fixed(boolean, true)),
  }),
  response: struct({
    throttle: throttle(3),
    topics: array(
      struct({
        topic: string,
        partitions: array(
          struct({
            partition: int32,
            offset: int64,
            leaderEpoch: since(5, skipped(int32)),
            metadata: string,
            code: int16,
          }),
        ),
      }),
    ),
    code: int16,
  }),
})

export const DescribeGroups = api({
  name: 'DescribeGroups',
  key: 15,
  versions: [0, 5],
  firstFlexible: 5,
  request: struct({ groupIds: array(string), operations: since(3, fixed(boolean, false)) }),
  response: struct({
    throttle: throttle(1),
    groups: array(
      struct({
        code: int16,
        groupId: skipped(string),
        state: string,
        protocolType: skipped(string),
        protocol: skipped(string),
        members: array(
          struct({
            memberId: string,
            instanceId: instanceId(4),
            clientId: skipped(string),
            clientHost: skipped(string),
            subscription: bytes,
            assignment: bytes,
          }),
        ),
        operations: since(3, skipped(int32)),
      }),
    ),
  }),
})
