package io.stickyrack.spring;

import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import org.springframework.boot.context.properties.ConfigurationProperties;

/** The {@code stickyrack.*} properties. An unknown one stops the application from starting. */
@ConfigurationProperties(prefix = "stickyrack", ignoreUnknownFields = false)
public final class StickyrackProperties {
  /** The values of {@code stickyrack.strategy}. */
  public enum Strategy {
    AUTO,
    COOPERATIVE_STICKY,
    COOPERATIVE_RANGE,
    COOPERATIVE_ROUNDROBIN,
    STICKY,
    RANGE,
    ROUNDROBIN
  }

  /** Whether listeners use stickyrack. */
  private boolean enabled = true;

  /**
   * How partitions are assigned. Auto is cooperative-sticky, except in a group that may rely on
   * range's co-partitioning, which keeps range. A listener's own partition.assignment.strategy
   * comes first.
   */
  private Strategy strategy = Strategy.AUTO;

  /** Which racks are near a partition: nearest (the default), replica, leader or off. */
  private String locality;

  /** Whether spreading each topic is a tiebreak (the default), or strict. */
  private String spread;

  /** Each consumer's share relative to the others', from 1 to 10000. The default is 100. */
  private Integer weight;

  /** The consumers of one host share its part of the load. The default is the host name. */
  private String host;

  /** What is evened out over the members: count (the default), or load. */
  private String balance;

  /** What a record of each topic costs under balance by load, such as orders:2.5,audit:0.1. */
  private String costs;

  /** Over how many milliseconds a load is measured. The default is 60000. */
  private Integer loadWindowMs;

  /** A file that a group's leader replaces with each rebalance's group. */
  private String groupFile;

  /**
   * How long shutdown waits for partitions to be handed over, and a revocation for the open records
   * of an asynchronous listener. With 0 neither waits.
   */
  private Duration handoverTimeout = Duration.ofSeconds(10);

  /** Spring Boot calls this. */
  public StickyrackProperties() {}

  /** Those that are set, as settings of a consumer. The core judges their values. */
  Map<String, Object> consumerSettings() {
    Map<String, Object> settings = new HashMap<>();
    settings.put("stickyrack.locality", locality);
    settings.put("stickyrack.spread", spread);
    settings.put("stickyrack.weight", weight);
    settings.put("stickyrack.host", host);
    settings.put("stickyrack.balance", balance);
    settings.put("stickyrack.costs", costs);
    settings.put("stickyrack.load.window.ms", loadWindowMs);
    settings.put("stickyrack.group.file", groupFile);
    settings.values().removeIf(Objects::isNull);
    return settings;
  }

  public boolean isEnabled() {
    return enabled;
  }

  public void setEnabled(boolean enabled) {
    this.enabled = enabled;
  }

  public Strategy getStrategy() {
    return strategy;
  }

  public void setStrategy(Strategy strategy) {
    this.strategy = strategy;
  }

  public String getLocality() {
    return locality;
  }

  public void setLocality(String locality) {
    this.locality = locality;
  }

  public String getSpread() {
    return spread;
  }

  public void setSpread(String spread) {
    this.spread = spread;
  }

  public Integer getWeight() {
    return weight;
  }

  public void setWeight(Integer weight) {
    this.weight = weight;
  }

  public String getHost() {
    return host;
  }

  public void setHost(String host) {
    this.host = host;
  }

  public String getBalance() {
    return balance;
  }

  public void setBalance(String balance) {
    this.balance = balance;
  }

  public String getCosts() {
    return costs;
  }

  public void setCosts(String costs) {
    this.costs = costs;
  }

  public Integer getLoadWindowMs() {
    return loadWindowMs;
  }

  public void setLoadWindowMs(Integer loadWindowMs) {
    this.loadWindowMs = loadWindowMs;
  }

  public String getGroupFile() {
    return groupFile;
  }

  public void setGroupFile(String groupFile) {
    this.groupFile = groupFile;
  }

  public Duration getHandoverTimeout() {
    return handoverTimeout;
  }

  public void setHandoverTimeout(Duration handoverTimeout) {
    this.handoverTimeout = handoverTimeout;
  }
}
