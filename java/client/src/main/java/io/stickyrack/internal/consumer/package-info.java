/**
 * Makes Kafka's classic consumer keep the rules of the core's member, as far as it can. It is not
 * an API: {@code StickyrackConsumer} and the Spring Boot starter are its two fronts.
 */
package io.stickyrack.internal.consumer;
