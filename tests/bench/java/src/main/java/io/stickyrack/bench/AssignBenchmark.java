package io.stickyrack.bench;

import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.Options;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/** Times a contender with JMH. It does not fork: each runner is a JVM with one assignor in it. */
@State(Scope.Benchmark)
public class AssignBenchmark {
  private static final int ITERATIONS = 3;
  private static Contender<?> contender;

  static double medianMs(Contender<?> prepared, double seconds) throws RunnerException {
    contender = prepared;
    long iterationMs = (long) (seconds * 1000 / ITERATIONS);
    Options options =
        new OptionsBuilder()
            .include(AssignBenchmark.class.getName())
            .forks(0)
            .mode(Mode.SampleTime)
            .timeUnit(TimeUnit.MILLISECONDS)
            .warmupIterations(ITERATIONS)
            // Longer than the other runners take: the compiler shares the processor with the calls.
            .warmupTime(TimeValue.milliseconds(3 * iterationMs))
            .measurementIterations(ITERATIONS)
            .measurementTime(TimeValue.milliseconds(iterationMs))
            .shouldFailOnError(true)
            .verbosity(VerboseMode.SILENT)
            .build();
    return new org.openjdk.jmh.runner.Runner(options)
        .runSingle()
        .getPrimaryResult()
        .getStatistics()
        .getPercentile(50);
  }

  @Setup(Level.Invocation)
  public void refresh() {
    contender.refresh();
  }

  @Benchmark
  public Object assign() {
    return contender.call();
  }
}
