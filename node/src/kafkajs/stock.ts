import type { StockAssignor } from '../group/host.js'
import type { ConsumerGroup } from './internals.js'
import type { KafkajsLink } from './link.js'

/** The consumer's own `partitionAssigners`, for a migration. */
export function stockAssignors(group: ConsumerGroup, link: KafkajsLink): StockAssignor[] {
  const { assigners, cluster, topicsSubscribed } = group
  return assigners.map((assigner) => ({
    name: assigner.name,
    subscription: (topics) => assigner.protocol({ topics }).metadata,
    async assign(joined) {
      // An assigner reads the cluster's cache, and kafkajs's own refresh fails on a missing topic.
      const { topics = [], brokers = [], ...rest } = link.view ?? {}
      const topicMetadata = topics.map(({ code, name, isInternal, partitions }) => ({
        topicErrorCode: code,
        topic: name,
        isInternal,
        partitionMetadata: partitions,
      }))
      cluster.brokerPool.metadata = { ...rest, brokers, topicMetadata }
      const members = joined.members.map(({ memberId, subscription }) => ({
        memberId,
        memberMetadata: subscription,
      }))
      const shares = await assigner.assign({ members, topics: topicsSubscribed })
      return shares.map(({ memberId, memberAssignment }) => ({
        memberId,
        assignment: memberAssignment,
      }))
    },
  }))
}
