package io.stickyrack.spring;

import io.stickyrack.metrics.MicrometerMetrics;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.kafka.config.AbstractKafkaListenerContainerFactory;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;

/**
 * Puts the consumers of every listener container factory on stickyrack, whether Spring Boot or the
 * application defines the factory, and retires them on shutdown.
 */
@AutoConfiguration
@ConditionalOnClass(AbstractKafkaListenerContainerFactory.class)
@ConditionalOnProperty(name = "stickyrack.enabled", havingValue = "true", matchIfMissing = true)
@EnableConfigurationProperties(StickyrackProperties.class)
public class StickyrackAutoConfiguration {
  /** Spring Boot calls this. */
  public StickyrackAutoConfiguration() {}

  @Bean
  Strategies stickyrackStrategies(
      StickyrackProperties properties, ObjectProvider<KafkaListenerEndpointRegistry> registries) {
    return new Strategies(properties, registries);
  }

  @Bean
  Shutdown stickyrackShutdown(StickyrackProperties properties, ApplicationContext context) {
    return new Shutdown(properties.getHandoverTimeout(), context);
  }

  /** Boot binds every {@code MeterBinder} to its registries. */
  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(name = "io.micrometer.core.instrument.binder.MeterBinder")
  static class Metrics {
    @Bean
    MicrometerMetrics stickyrackMetrics() {
      return new MicrometerMetrics();
    }
  }

  /** It looks the other beans up late, as every post-processor must. */
  @Bean
  static BeanPostProcessor stickyrackContainerFactories(ApplicationContext context) {
    return new BeanPostProcessor() {
      @Override
      public Object postProcessAfterInitialization(Object bean, String name) {
        if (bean instanceof AbstractKafkaListenerContainerFactory<?, ?, ?> factory) {
          adopt(factory, context);
        }
        return bean;
      }
    };
  }

  private static <K, V> void adopt(
      AbstractKafkaListenerContainerFactory<?, K, V> factory, ApplicationContext context) {
    var consumers = factory.getConsumerFactory();
    if (consumers != null && !(consumers instanceof DrivenConsumerFactory)) {
      factory.setConsumerFactory(
          new DrivenConsumerFactory<>(
              consumers,
              context.getBean(StickyrackProperties.class),
              context.getBean(Strategies.class),
              context.getBean(Shutdown.class)));
    }
  }
}
