package io.stickyrack.broker;

import io.stickyrack.internal.FlatGroup;
import io.stickyrack.internal.NativeAssignor;
import java.util.Map;
import org.apache.kafka.coordinator.group.api.assignor.GroupAssignment;
import org.apache.kafka.coordinator.group.api.assignor.GroupSpec;
import org.apache.kafka.coordinator.group.api.assignor.SubscribedTopicDescriber;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A core and its buffers, for one call at a time. */
final class Worker implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(StickyrackAssignor.class);

  private final FlatGroup flat = new FlatGroup();
  private final NativeAssignor core;

  /** Null if locality is off. */
  private final RackCache racks;

  Worker(Map<String, String> options) {
    core = NativeAssignor.stateless(options);
    racks = "off".equals(options.get("locality")) ? null : new RackCache();
  }

  GroupAssignment assign(GroupSpec group, SubscribedTopicDescriber topics) {
    long start = System.nanoTime();
    GroupConverter converter = new GroupConverter(flat);
    converter.writeMembers(group);
    converter.writeTopics(topics, racks);
    GroupAssignment target = converter.read(core.assign(flat, NativeAssignor.Output.TARGET));
    if (LOG.isDebugEnabled()) {
      // The core takes each first rack for the leader's, which here it is not.
      String line = core.report(System.nanoTime() - start).line;
      LOG.debug("{}", line.replaceFirst(" off_leader=\\S+", ""));
    }
    return target;
  }

  long bufferBytes() {
    return flat.bufferBytes() + core.bufferBytes() + (racks == null ? 0 : racks.bytes());
  }

  @Override
  public void close() {
    core.close();
  }
}
