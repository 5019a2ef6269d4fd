package io.stickyrack.bench;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/** A workload's group file. */
record Group(Map<String, JsonNode> topics, List<Member> members) {
  /** A member; its rack may be null. */
  record Member(String id, String rack, List<String> topics) {}

  /** For each partition the racks of its replicas; without racks, one replica with a null rack. */
  List<List<String>> replicaRacks(String topic) {
    JsonNode partitions = topics.get(topic);
    if (partitions.isInt()) {
      return Collections.nCopies(partitions.intValue(), Collections.singletonList(null));
    }
    List<List<String>> racks = new ArrayList<>();
    for (JsonNode replicas : partitions) {
      racks.add(replicas.valueStream().map(JsonNode::textValue).toList());
    }
    return racks;
  }
}
