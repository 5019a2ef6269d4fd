<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 http://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.stickyrack</groupId>
    <artifactId>stickyrack-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>stickyrack-broker</artifactId>
  <name>stickyrack broker plugin</name>
  <description>An optimal, rack-aware assignor for the KIP-848 consumer groups of a Kafka broker</description>

  <properties>
    <!-- What Kafka's brokers need. -->
    <maven.compiler.release>17</maven.compiler.release>
    <kafka.oldest.version>4.1.0</kafka.oldest.version>
  </properties>

  <dependencies>
    <!-- Its bridge and native libraries are copied into this jar. -->
    <dependency>
      <groupId>io.stickyrack</groupId>
      <artifactId>stickyrack</artifactId>
      <version>${project.version}</version>
      <optional>true</optional>
    </dependency>
    <!-- Compiled against the oldest broker, so that nothing newer is used by accident. -->
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka-group-coordinator-api</artifactId>
      <version>${kafka.oldest.version}</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka-clients</artifactId>
      <version>${kafka.oldest.version}</version>
      <scope>provided</scope>
    </dependency>
    <!-- The broker's own metadata image and describer. -->
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka-group-coordinator</artifactId>
      <version>${kafka.oldest.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-api</artifactId>
      <version>1.7.36</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-jdk14</artifactId>
      <version>1.7.36</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <configuration>
          <!-- Otherwise a second build would take the shaded jar for its own. -->
          <forceCreation>true</forceCreation>
          <archive>
            <manifest>
              <addDefaultImplementationEntries>true</addDefaultImplementationEntries>
            </manifest>
          </archive>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-shade-plugin</artifactId>
        <version>3.6.0</version>
        <executions>
          <execution>
            <goals>
              <goal>shade</goal>
            </goals>
            <configuration>
              <createDependencyReducedPom>false</createDependencyReducedPom>
              <!-- Nothing is relocated: the native methods are bound by their class names. -->
              <filters>
                <filter>
                  <artifact>io.stickyrack:stickyrack</artifact>
                  <includes>
                    <include>io/stickyrack/internal/**</include>
                    <include>io/stickyrack/StickyrackException*</include>
                    <include>META-INF/LICENSE</include>
                  </includes>
                  <excludes>
                    <exclude>io/stickyrack/internal/consumer/**</exclude>
                  </excludes>
                </filter>
              </filters>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <executions>
          <!-- The native libraries are in the client's jar, which exists from `package` on. -->
          <execution>
            <id>default-test</id>
            <phase>integration-test</phase>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
