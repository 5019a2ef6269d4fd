package io.stickyrack.bench;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import org.apache.kafka.common.Configurable;
import org.apache.kafka.common.DirectoryId;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.metadata.PartitionRecord;
import org.apache.kafka.common.metadata.RegisterBrokerRecord;
import org.apache.kafka.common.metadata.TopicRecord;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.common.utils.internals.LogContext;
import org.apache.kafka.coordinator.common.runtime.CoordinatorMetadataImage;
import org.apache.kafka.coordinator.common.runtime.KRaftCoordinatorMetadataImage;
import org.apache.kafka.coordinator.group.api.assignor.ConsumerGroupPartitionAssignor;
import org.apache.kafka.coordinator.group.api.assignor.GroupAssignment;
import org.apache.kafka.coordinator.group.api.assignor.GroupSpec;
import org.apache.kafka.coordinator.group.api.assignor.SubscriptionType;
import org.apache.kafka.coordinator.group.modern.Assignment;
import org.apache.kafka.coordinator.group.modern.GroupSpecImpl;
import org.apache.kafka.coordinator.group.modern.MemberSubscriptionAndAssignmentImpl;
import org.apache.kafka.coordinator.group.modern.SubscribedTopicDescriberImpl;
import org.apache.kafka.coordinator.group.modern.TopicIds;
import org.apache.kafka.image.MetadataDelta;
import org.apache.kafka.image.MetadataImage;
import org.apache.kafka.image.MetadataProvenance;
import org.apache.kafka.timeline.SnapshotRegistry;
import org.apache.kafka.timeline.TimelineHashMap;

/** A broker's assignor, called with the coordinator's own classes over a real metadata image. */
final class BrokerContender implements Contender<GroupAssignment> {
  private record Seat(Group.Member member, Set<String> topics, Assignment held) {}

  private final String className;
  private final Group group;
  private final boolean racksChange;
  private final List<Seat> seats = new ArrayList<>();
  private MetadataImage metadata;
  private CoordinatorMetadataImage image;
  private Map<Uuid, Map<Integer, String>> holders;
  private SubscriptionType subscriptionType;
  private ConsumerGroupPartitionAssignor assignor;
  private GroupSpec spec;

  /** A class name followed by {@code +changing} sees a new broker's rack before each call. */
  BrokerContender(String name, Group group) {
    className = name.replace("+changing", "");
    racksChange = !className.equals(name);
    this.group = group;
    MetadataDelta delta = new MetadataDelta.Builder().build();
    Map<String, Integer> brokers = new HashMap<>();
    for (String topic : group.topics().keySet()) {
      Uuid id = topicId(topic);
      delta.replay(new TopicRecord().setName(topic).setTopicId(id));
      int partition = 0;
      for (List<String> racks : group.replicaRacks(topic)) {
        List<Integer> replicas =
            racks.stream().map(r -> brokers.computeIfAbsent(r, rack -> brokers.size())).toList();
        delta.replay(
            new PartitionRecord()
                .setTopicId(id)
                .setPartitionId(partition++)
                .setReplicas(replicas)
                .setIsr(replicas)
                .setLeader(replicas.get(0))
                .setDirectories(Collections.nCopies(replicas.size(), DirectoryId.UNASSIGNED)));
      }
    }
    brokers.forEach(
        (rack, id) -> delta.replay(new RegisterBrokerRecord().setBrokerId(id).setRack(rack)));
    metadata = delta.apply(MetadataProvenance.EMPTY);
  }

  /** A broker has a new image for each batch of metadata records, so no two calls share one. */
  private void advanceMetadata() {
    MetadataDelta delta = new MetadataDelta.Builder().setImage(metadata).build();
    long offset = metadata.offset() + 1;
    if (racksChange) {
      delta.replay(new RegisterBrokerRecord().setBrokerId(1000).setRack("idle-" + offset));
    }
    metadata = delta.apply(new MetadataProvenance(offset, 0, 0, true));
    image = new KRaftCoordinatorMetadataImage(metadata);
  }

  private static Uuid topicId(String topic) {
    UUID id = UUID.nameUUIDFromBytes(topic.getBytes(StandardCharsets.UTF_8));
    return new Uuid(id.getMostSignificantBits(), id.getLeastSignificantBits());
  }

  @Override
  public void load() throws ClassNotFoundException {
    assignor = Utils.newInstance(className, ConsumerGroupPartitionAssignor.class);
    if (assignor instanceof Configurable configurable) {
      configurable.configure(Map.of());
    }
  }

  /** Stores the round as the coordinator does when it replays its log, whatever the assignor. */
  @Override
  public void prepare(Round round) {
    SnapshotRegistry registry = new SnapshotRegistry(new LogContext());
    holders = new TimelineHashMap<>(registry, 0);
    seats.clear();
    for (Group.Member member : group.members()) {
      Map<String, List<Integer>> owned = round.owned().get(member.id());
      if (owned == null) {
        continue;
      }
      Map<Uuid, Set<Integer>> held = new HashMap<>();
      owned.forEach((topic, partitions) -> held.put(topicId(topic), new HashSet<>(partitions)));
      held.forEach(
          (topic, partitions) -> {
            Map<Integer, String> ofTopic =
                holders.computeIfAbsent(topic, id -> new TimelineHashMap<>(registry, 0));
            partitions.forEach(partition -> ofTopic.put(partition, member.id()));
          });
      seats.add(new Seat(member, new HashSet<>(member.topics()), new Assignment(held)));
    }
    boolean same = seats.stream().allMatch(seat -> seat.topics().equals(seats.get(0).topics()));
    subscriptionType = same ? SubscriptionType.HOMOGENEOUS : SubscriptionType.HETEROGENEOUS;
  }

  @Override
  public void refresh() {
    advanceMetadata();
    TopicIds.TopicResolver resolver = new TopicIds.CachedTopicResolver(image);
    Map<String, MemberSubscriptionAndAssignmentImpl> members = new HashMap<>();
    for (Seat seat : seats) {
      members.put(
          seat.member().id(),
          new MemberSubscriptionAndAssignmentImpl(
              Optional.ofNullable(seat.member().rack()),
              Optional.empty(),
              new TopicIds(seat.topics(), resolver),
              seat.held()));
    }
    spec =
        new GroupSpecImpl(
            Collections.unmodifiableMap(members),
            subscriptionType,
            Collections.unmodifiableMap(holders));
  }

  @Override
  public GroupAssignment call() {
    return assignor.assign(spec, new SubscribedTopicDescriberImpl(image));
  }

  @Override
  public Map<String, Map<String, List<Integer>>> assignment(GroupAssignment result) {
    Map<String, Map<String, List<Integer>>> members = new HashMap<>();
    for (Seat seat : seats) {
      Map<String, List<Integer>> topics = new HashMap<>();
      result
          .members()
          .get(seat.member().id())
          .partitions()
          .forEach(
              (id, partitions) ->
                  topics.put(
                      image.topicMetadata(id).orElseThrow().name(), List.copyOf(partitions)));
      members.put(seat.member().id(), topics);
    }
    return members;
  }
}
