package io.stickyrack.internal;

/** One value of one of the core's metrics. */
public final class Sample {
  public final String name;
  public final String help;

  /** The value of the label {@code cause}, or empty if the metric has none. */
  public final String cause;

  public final double value;

  Sample(String name, String help, String cause, double value) {
    this.name = name;
    this.help = help;
    this.cause = cause;
    this.value = value;
  }

  /** Every other metric is a gauge. */
  public boolean isCounter() {
    return name.endsWith("_total");
  }
}
