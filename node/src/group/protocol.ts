// The numbers of Kafka's protocol that the drivers use.

/** Error codes. Those of the group's requests go to the core's member as they come. */
export const Code = {
  OFFSET_OUT_OF_RANGE: 1,
  UNKNOWN_TOPIC_OR_PARTITION: 3,
  NOT_LEADER_OR_FOLLOWER: 6,
  ILLEGAL_GENERATION: 22,
  TOPIC_AUTHORIZATION_FAILED: 29,
  GROUP_AUTHORIZATION_FAILED: 30,
  CLUSTER_AUTHORIZATION_FAILED: 31,
  UNSUPPORTED_VERSION: 35,
  FETCH_SESSION_ID_NOT_FOUND: 70,
  INVALID_FETCH_SESSION_EPOCH: 71,
  UNSUPPORTED_COMPRESSION_TYPE: 76,
  UNKNOWN_TOPIC_ID: 100,
  INCONSISTENT_TOPIC_ID: 103,
  FETCH_SESSION_TOPIC_ID_ERROR: 106,
} as const

/** The topic with that id is gone. */
export const TOPIC_ID_CODES: readonly number[] = [Code.UNKNOWN_TOPIC_ID, Code.INCONSISTENT_TOPIC_ID]

/** What a fetch may meet when its topic has been deleted, or made again. */
export const TOPIC_CHANGE_CODES: readonly number[] = [
  Code.OFFSET_OUT_OF_RANGE,
  Code.UNKNOWN_TOPIC_OR_PARTITION,
  ...TOPIC_ID_CODES,
]

/** The ends of a log: as timestamps in ListOffsets, and as the offsets of a kafkajs seek. */
export const LATEST = -1n
export const EARLIEST = -2n

export const READ_UNCOMMITTED = 0
