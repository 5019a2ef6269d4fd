package io.stickyrack.spring;

import io.stickyrack.internal.consumer.Driver;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ApplicationListener;
import org.springframework.context.event.ContextClosedEvent;

/**
 * Retires the consumers, all in one round, while their containers still run. It is no {@code
 * Lifecycle}, since a context that is only stopped or paused may go on with the same consumers.
 */
final class Shutdown implements ApplicationListener<ContextClosedEvent> {
  final Set<Driver<?, ?>> retirees = ConcurrentHashMap.newKeySet();

  private final Duration timeout;
  private final ApplicationContext context;

  Shutdown(Duration timeout, ApplicationContext context) {
    this.timeout = timeout;
    this.context = context;
  }

  @Override
  public void onApplicationEvent(ContextClosedEvent event) {
    // A parent hears its children close.
    if (event.getApplicationContext() == context && timeout.toMillis() > 0) {
      CompletableFuture.allOf(
              retirees.stream().map(Driver::retire).toArray(CompletableFuture<?>[]::new))
          .completeOnTimeout(null, timeout.toMillis(), TimeUnit.MILLISECONDS)
          .join();
    }
  }
}
