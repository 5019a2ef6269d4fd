package io.stickyrack.kafka;

import static io.stickyrack.internal.Arguments.present;

import io.stickyrack.internal.FlatBuffer;
import io.stickyrack.internal.NativeAssignor;
import io.stickyrack.internal.consumer.Driver;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.ConsumerPartitionAssignor;
import org.apache.kafka.common.Cluster;
import org.apache.kafka.common.Configurable;
import org.apache.kafka.common.TopicPartition;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Connects one of the core's strategies to one of Kafka's consumers. */
abstract class ConsumerAssignor implements ConsumerPartitionAssignor, Configurable {
  static final Logger LOG = LoggerFactory.getLogger("io.stickyrack.kafka");

  private final String name;
  private final RebalanceProtocol protocol;
  private final GroupConverter converter = new GroupConverter();
  private Settings settings;

  /** {@code internal.consumer.Meter} reads this field by its name. */
  private NativeAssignor core;

  private boolean eager;
  private boolean everAssigned;

  ConsumerAssignor(String name, RebalanceProtocol protocol) {
    this.name = name;
    this.protocol = protocol;
  }

  /** Checks the settings and loads the native library, so that both fail at start-up. */
  @Override
  public synchronized void configure(Map<String, ?> configs) {
    Settings parsed = new Settings(name, present(configs, "configs"));
    core = parsed.newCore();
    settings = parsed;
    eager = protocol == RebalanceProtocol.EAGER || StrategyList.isEager(configs);
    everAssigned = false;
  }

  private NativeAssignor core() {
    if (core == null) {
      configure(Map.of());
    }
    return core;
  }

  @Override
  public String name() {
    return name;
  }

  @Override
  public List<RebalanceProtocol> supportedProtocols() {
    return protocol == RebalanceProtocol.EAGER
        ? List.of(RebalanceProtocol.EAGER)
        : List.of(RebalanceProtocol.COOPERATIVE, RebalanceProtocol.EAGER);
  }

  @Override
  public synchronized ByteBuffer subscriptionUserData(Set<String> topics) {
    Driver.noteJoin();
    byte[] userData = core().userData(eager);
    return userData.length == 0 ? null : ByteBuffer.wrap(userData);
  }

  @Override
  public synchronized GroupAssignment assign(Cluster metadata, GroupSubscription subscriptions) {
    NativeAssignor core = core();
    long start = System.nanoTime();
    GroupAssignment assignment =
        converter.assign(
            core,
            present(metadata, "metadata"),
            present(present(subscriptions, "subscriptions").groupSubscription(), "subscriptions"));
    NativeAssignor.Report report = core.report(System.nanoTime() - start);
    if (report.hasWarnings) {
      LOG.warn("{}{}", settings.logPrefix, report.line);
    } else {
      LOG.info("{}{}", settings.logPrefix, report.line);
    }
    if (settings.groupFile != null) {
      GroupFile.write(settings.groupFile, core.groupFile(), settings.logPrefix);
    }
    return assignment;
  }

  @Override
  public synchronized void onAssignment(Assignment assignment, ConsumerGroupMetadata metadata) {
    NativeAssignor core = core();
    FlatBuffer input = new FlatBuffer();
    List<TopicPartition> partitions = present(assignment, "assignment").partitions();
    input.put(present(partitions, "the assigned partitions").size());
    for (TopicPartition partition : partitions) {
      input.putText(present(present(partition, "a partition").topic(), "a topic"));
      input.put(partition.partition());
    }
    input.putBlob(assignment.userData());
    core.onAssignment(present(metadata, "metadata").generationId(), input);
    Driver.noteAssignment(core);
    boolean mustRejoin = core.mustRejoin();
    Handover.expect(mustRejoin);
    if (!everAssigned) {
      everAssigned = true;
      if (mustRejoin && !Driver.isPolling()) {
        LOG.warn(
            "{}this static member restarted in the middle of a handover. Some partitions go"
                + " unread until the next rebalance, unless it is a StickyrackConsumer or its"
                + " rebalance listener calls Handover.resume",
            settings.logPrefix);
      }
      // Only now is it known that the group chose this assignor out of the consumer's list.
      Counters.publish(this, core, settings);
    }
  }
}
