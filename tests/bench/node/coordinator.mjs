// Answers one @platformatic/kafka consumer's requests in place of the library's codecs, and makes it
// the leader of every round. The consumer's connections go to a socket here that carries nothing.
import { once } from 'node:events'
import { createServer } from 'node:net'
import { kGetApi } from '@platformatic/kafka'

const HOST = '127.0.0.1'
const GROUP_ID_NOT_FOUND = 69

export class Coordinator {
  #group
  #port
  #metadata
  #generation = 0
  /** Resolves with the means to answer the JoinGroup that the consumer has sent. */
  #join = Promise.withResolvers()
  #sync

  static async listen(group) {
    const coordinator = new Coordinator()
    const server = createServer().listen(0, HOST)
    await once(server, 'listening')
    coordinator.#group = group
    coordinator.#port = server.address().port
    coordinator.#metadata = coordinator.#describeTopics()
    return coordinator
  }

  get address() {
    return `${HOST}:${this.#port}`
  }

  serve(consumer) {
    consumer[kGetApi] = (name, found) => {
      const call = (...fields) => this.#answerer(name)(fields.pop(), fields)
      call.version = 12
      call.async = (...fields) =>
        new Promise((resolve) => call(...fields, (_, response) => resolve(response)))
      found(null, call)
    }
  }

  /** The time from the JoinGroup reply until the consumer sends SyncGroup, and what it sends. */
  async lead(subscriptions) {
    const reply = await this.#join.promise
    this.#join = Promise.withResolvers()
    this.#sync = Promise.withResolvers()
    const [[leader]] = subscriptions
    const response = {
      errorCode: 0,
      generationId: ++this.#generation,
      protocolName: 'cooperative-sticky',
      leader,
      memberId: leader,
      skipAssignment: false,
      members: subscriptions.map(([memberId, metadata]) => ({ memberId, metadata })),
    }
    const start = performance.now()
    reply(null, response)
    const { end, assignments } = await this.#sync.promise
    return { ms: end - start, assignments }
  }

  #answerer(name) {
    const soon = (response) => (reply) => queueMicrotask(() => reply(null, response))
    switch (name) {
      case 'FindCoordinator':
        return soon({ coordinators: [{ key: 'bench', nodeId: 0, host: HOST, port: this.#port }] })
      case 'Metadata':
        return soon(this.#metadata)
      case 'Heartbeat':
        return soon({ errorCode: 0 })
      case 'DescribeGroups':
        return soon({ groups: [{ errorCode: GROUP_ID_NOT_FOUND, members: [] }] })
      case 'JoinGroup':
        return (reply) => this.#join.resolve(reply)
      case 'SyncGroup':
        return (reply, fields) => {
          this.#sync.resolve({ end: performance.now(), assignments: fields.at(-1) })
          // The leader itself is given nothing, so it has nothing to fetch.
          setImmediate(reply, null, { errorCode: 0, assignment: Buffer.alloc(10) })
        }
      default:
        throw new Error(`the benchmark's coordinator cannot answer ${name}`)
    }
  }

  /** With one broker for each rack. */
  #describeTopics() {
    const racks = []
    const brokerIn = (rack) => (racks.includes(rack) ? racks.indexOf(rack) : racks.push(rack) - 1)
    const topics = Object.entries(this.#group.topics).map(([name, layout], number) => ({
      errorCode: 0,
      name,
      topicId: `00000000-0000-0000-0001-${String(number).padStart(12, '0')}`,
      partitions: (Array.isArray(layout) ? layout : Array(layout).fill([null])).map(
        (replicaRacks, partitionIndex) => {
          const replicaNodes = replicaRacks.map(brokerIn)
          return {
            errorCode: 0,
            partitionIndex,
            leaderId: replicaNodes[0],
            leaderEpoch: 0,
            replicaNodes,
            isrNodes: replicaNodes,
            offlineReplicas: [],
          }
        },
      ),
    }))
    const brokers = racks.map((rack, nodeId) => ({ nodeId, host: HOST, port: this.#port, rack }))
    return { clusterId: 'bench', controllerId: 0, brokers, topics }
  }
}
