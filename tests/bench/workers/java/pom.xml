<?xml version="1.0" encoding="UTF-8"?>
<!-- The libraries of ci/bench workers. Both sides run on the kafka-clients that parallel-consumer brings. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.stickyrack</groupId>
    <artifactId>stickyrack-parent</artifactId>
    <version>0.1.0</version>
    <relativePath>../../../../java/pom.xml</relativePath>
  </parent>

  <artifactId>stickyrack-bench-workers</artifactId>

  <dependencies>
    <dependency>
      <groupId>io.confluent.parallelconsumer</groupId>
      <artifactId>parallel-consumer-core</artifactId>
      <version>0.5.3.3</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-nop</artifactId>
      <version>2.0.17</version>
    </dependency>
  </dependencies>
</project>
