package io.stickyrack.live;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** The member's KEY=VALUE arguments, and the consumer configuration that they stand for. */
final class Arguments {
  /** Arguments that are a consumer setting under another name. */
  private static final Map<String, String> SETTINGS =
      Map.ofEntries(
          Map.entry("bootstrap", "bootstrap.servers"),
          Map.entry("group", "group.id"),
          Map.entry("name", "client.id"),
          Map.entry("rack", "client.rack"),
          Map.entry("instance_id", "group.instance.id"),
          Map.entry("locality", "stickyrack.locality"),
          Map.entry("spread", "stickyrack.spread"),
          Map.entry("weight", "stickyrack.weight"),
          Map.entry("host", "stickyrack.host"),
          Map.entry("balance", "stickyrack.balance"),
          Map.entry("costs", "stickyrack.costs"),
          Map.entry("load_window_ms", "stickyrack.load.window.ms"),
          Map.entry("isolation", "isolation.level"),
          Map.entry("group_file", "stickyrack.group.file"),
          Map.entry("protocol", "group.protocol"),
          Map.entry("remote_assignor", "group.remote.assignor"),
          Map.entry("rebalance_ms", "max.poll.interval.ms"),
          Map.entry("metadata_ms", "metadata.max.age.ms"),
          Map.entry("fetch_wait_ms", "fetch.max.wait.ms"),
          Map.entry("commit_ms", "auto.commit.interval.ms"));

  private static final Map<String, String> DEFAULTS =
      Map.ofEntries(
          Map.entry("stock", "false"),
          Map.entry("migrating", "false"),
          Map.entry("stock_strategy", "range,cooperative-sticky"),
          Map.entry("session_ms", "30000"),
          Map.entry("rebalance_ms", "60000"),
          Map.entry("metadata_ms", "2000"),
          Map.entry("fetch_wait_ms", "200"),
          Map.entry("commit", "auto"),
          Map.entry("process_ms", "0"),
          Map.entry("revoke_ms", "0"),
          Map.entry("read", "batch"),
          Map.entry("plain", "false"),
          Map.entry("resume", "true"));

  private static final Set<String> OTHERS =
      Set.of(
          "client",
          "topics",
          "strategy",
          "heartbeat_ms",
          "version",
          "workers",
          "order",
          "stuck_key");

  private static final Map<String, String> CLASSES =
      Map.of(
          "cooperative-sticky", "CooperativeStickyAssignor",
          "sticky", "StickyAssignor",
          "range", "RangeAssignor",
          "roundrobin", "RoundRobinAssignor",
          "cooperative-range", "CooperativeRangeAssignor",
          "cooperative-roundrobin", "CooperativeRoundRobinAssignor");

  private static final String STOCK = "stock:";

  private final Map<String, String> values = new HashMap<>(DEFAULTS);

  Arguments(String[] arguments) {
    for (String argument : arguments) {
      String[] pair = argument.split("=", 2);
      String key = pair[0];
      if (pair.length < 2
          || !(SETTINGS.containsKey(key) || DEFAULTS.containsKey(key) || OTHERS.contains(key))) {
        throw new IllegalArgumentException("unknown argument " + argument);
      }
      values.put(key, pair[1]);
    }
  }

  boolean is(String key, String value) {
    return value.equals(values.get(key));
  }

  /** Returns null if it is not given. */
  String text(String key) {
    return values.get(key);
  }

  long number(String key) {
    return Long.parseLong(values.get(key));
  }

  long commitMs() {
    return Long.parseLong(values.getOrDefault("commit_ms", "1000"));
  }

  /** Whether the member is Kafka's own consumer, with or without our assignor. */
  boolean isKafkas() {
    return is("stock", "true") || is("plain", "true");
  }

  List<String> list(String key) {
    return List.of(values.get(key).split(","));
  }

  Map<String, Object> consumerConfig() {
    Map<String, Object> config = new HashMap<>();
    SETTINGS.forEach(
        (key, setting) -> {
          if (values.containsKey(key)) {
            config.put(setting, values.get(key));
          }
        });
    config.put("key.deserializer", ByteArrayDeserializer.class);
    config.put("value.deserializer", ByteArrayDeserializer.class);
    config.put("auto.offset.reset", "earliest");
    config.put("allow.auto.create.topics", false);
    config.put("enable.auto.commit", is("commit", "auto"));
    config.put("enable.metrics.push", false);
    if (is("read", "record")) {
      config.put("max.poll.records", 1);
    }
    if (!is("protocol", "consumer")) {
      config.put("session.timeout.ms", values.get("session_ms"));
      if (values.containsKey("heartbeat_ms")) {
        config.put("heartbeat.interval.ms", values.get("heartbeat_ms"));
      }
      if (values.containsKey("strategy") || is("migrating", "true") || is("plain", "true")) {
        config.put("partition.assignment.strategy", assignorClasses());
      }
    }
    return config;
  }

  private List<String> assignorClasses() {
    List<String> names =
        new ArrayList<>(
            values.containsKey("strategy") ? list("strategy") : List.of("cooperative-sticky"));
    if (is("migrating", "true")) {
      // Kafka refuses two assignors with one name.
      list("stock_strategy").stream()
          .filter(name -> !names.contains(name))
          .forEach(name -> names.add(STOCK + name));
    }
    List<String> classes = new ArrayList<>();
    for (String name : names) {
      String simpleName = CLASSES.get(name.replace(STOCK, ""));
      if (simpleName == null) {
        throw new IllegalArgumentException("unknown strategy " + name);
      }
      boolean stock = name.startsWith(STOCK) || is("stock", "true");
      classes.add(
          (stock ? "org.apache.kafka.clients.consumer." : "io.stickyrack.kafka.") + simpleName);
    }
    return classes;
  }
}
