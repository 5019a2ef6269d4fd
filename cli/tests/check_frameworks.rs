//! `stickyrack check` on the files of Spring Boot, Quarkus and Kafka Connect.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

const CLASS: &str = "io.stickyrack.kafka.CooperativeStickyAssignor";
const SLOW: &str = "heartbeat-too-slow: set heartbeat.interval.ms=4000";
const NONE: [&str; 0] = [];

/// Each finding as `rule: fix`, with its profiles; or the refusal. `arguments` start with the file's name.
fn check(arguments: &str, content: &str) -> Result<Vec<String>, String> {
    let test = std::thread::current().name().unwrap().to_owned();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("frameworks").join(test);
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join(arguments.split(' ').next().unwrap()), content.replace("CLASS", CLASS))
        .unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_stickyrack"));
    let output =
        command.current_dir(folder).args(["check", "--json"]).args(arguments.split(' ')).output().unwrap();
    if output.status.code() == Some(2) {
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let describe = |it: &Value| {
        let only = it.get("only").map(|only| format!(" {only}")).unwrap_or_default();
        format!("{}: {}{only}", it["rule"].as_str().unwrap(), it["fix"].as_str().unwrap())
    };
    Ok(report["findings"].as_array().unwrap().iter().map(describe).collect())
}

fn found(arguments: &str, content: &str) -> Vec<String> {
    check(arguments, content).unwrap()
}

const YAML: &str = "
spring:
  kafka:
    consumer:
      heartbeat-interval: 5s
      properties:
        client.rack: ${RACK}
        session.timeout.ms: 12000
        partition.assignment.strategy: CLASS
";

#[test]
fn every_spelling_that_spring_boot_binds_gives_the_same_finding() {
    let brackets = "spring.kafka.consumer.heartbeatInterval=PT5S
        spring.kafka.consumer.properties[client.rack]=a
        Spring.Kafka.properties.[session.timeout.ms]=12000
        spring.kafka.consumer.properties[partition.assignment.strategy]=CLASS";
    let variables = "# it's for staging
        export SPRING_KAFKA_CONSUMER_HEARTBEAT_INTERVAL='5s'
        JAVA_OPTS=-Xmx1g -Xms1g
        KEY=\"one\nSPRING_KAFKA_CONSUMER_HEARTBEATINTERVAL=1s\"
        SPRING_KAFKA_CONSUMER_PROPERTIES_CLIENT_RACK=$RACK
        SPRING_KAFKA_PROPERTIES_SESSION_TIMEOUT_MS=12000 # short
        SPRING_KAFKA_CONSUMER_PROPERTIES_PARTITION_ASSIGNMENT_STRATEGY=CLASS";
    let merged = "
common: &common {'[client.rack]': a, session: {timeout: {ms: 12000}}}
spring.kafka.consumer:
  heartbeat_interval: 5000
  properties:
    <<: *common
    partition.assignment.strategy: [CLASS]
";
    let files =
        [("a.yml", YAML), ("a.properties", brackets), (".env.staging", variables), ("b.YAML", merged)];
    for (name, content) in files {
        assert_eq!(found(name, content), [SLOW], "{name}");
        assert_eq!(found(name, &format!("\u{feff}{}", content.replace('\n', "\r\n"))), [SLOW], "{name}");
    }
}

#[test]
fn each_profile_is_checked() {
    let document = |condition: &str, interval: &str| {
        format!(
            "---\nspring:\n  config.activate.on-profile: '{condition}'\n  kafka.consumer.heartbeat-interval: {interval}\n"
        )
    };
    let file = [YAML, &document("!prod", "1s"), &document("eu & canary", "6s")].concat();
    assert_eq!(found("a.yml --profile prod", &file), [SLOW]);
    assert_eq!(found("a.yml --profile eu", &file), NONE);
    let only = |scope: &str| format!("{SLOW} [\"profile {scope}\"]");
    assert_eq!(found("a.yml", &file), [only("eu+canary"), only("prod")]);
    assert!(
        check("a.yml", &[YAML, &document("a & (b | c)", "1s")].concat()).unwrap_err().contains("parentheses")
    );
}

#[test]
fn each_typo_is_found_with_its_likely_meaning() {
    let with = |lines: &str| {
        let lines = format!("client.rack=a\npartition.assignment.strategy=CLASS\n{lines}");
        found(
            "a.properties",
            &lines.lines().map(|it| format!("spring.kafka.consumer.properties.{it}\n")).collect::<String>(),
        )
    };
    for (line, finding) in [
        (
            "partition.assignment.strategy=io.stickyrack.kafka.CooperativeStickyAssignr",
            format!("unknown-class: write {CLASS}"),
        ),
        (
            "partition.assignment.strategy=io.stickyrack.CooperativeStickyAssignor",
            format!("unknown-class: write {CLASS}"),
        ),
        ("partition.assignment.strategy=CooperativeStickyAssignor", format!("unknown-class: write {CLASS}")),
        ("stickyrack.locality=replicas", "bad-option: set stickyrack.locality=replica".into()),
        ("stickyrack.weight=0", "bad-option: change or remove stickyrack.weight".into()),
        ("stickyrack.spraed=strict", "unknown-option: write stickyrack.spread".into()),
        ("stickyrak.spread=strict", "ignored-key: write stickyrack.spread".into()),
        ("session-timeout-ms=9000", "ignored-key: write session.timeout.ms".into()),
    ] {
        assert_eq!(with(line), [finding]);
    }
    let range = "partition.assignment.strategy=io.stickyrack.kafka.RangeAssignor\nstickyrack.weight=200";
    assert_eq!(with(range), ["bad-option: change or remove stickyrack.weight"]);
    assert_eq!(
        with("stickyrack.weight=200\nstickyrack.group.file=g.json\nclient.id=a\nfetch.max.wait.ms=5"),
        NONE
    );
}

#[test]
fn keys_that_spring_boot_does_not_pass_on_are_flagged_and_not_judged() {
    let with = |line: &str| {
        found("a.properties --stickyrack-consumer", &format!("spring.kafka.properties.client.rack=a\n{line}"))
    };
    for key in [
        "spring.kafka.consumer.session-timeout",
        "spring.kafka.consumer.session.timeout.ms",
        "session.timeout.ms",
    ] {
        assert_eq!(
            with(&format!("{key}=1")),
            ["ignored-key: write spring.kafka.consumer.properties.session.timeout.ms"]
        );
    }
    assert_eq!(
        with("spring.kafka.consumer.group.id=g"),
        ["ignored-key: write spring.kafka.consumer.group-id"]
    );
    assert_eq!(
        with("spring.kafka.consumer.client-id=a\nspring.kafka.producer.acks=all\napp.group-id=g"),
        NONE
    );
}

#[test]
fn the_starters_properties_bring_its_defaults() {
    let with = |line: &str| found("a.properties", &format!("spring.kafka.properties.client.rack=a\n{line}"));
    assert_eq!(
        with(
            "stickyrack.groupFile=g.json\nstickyrack.strategy=COOPERATIVE_RANGE\nspring.kafka.properties.session.timeout.ms=6000"
        ),
        NONE
    );
    assert_eq!(
        with("stickyrack.enabled=false"),
        [format!("silently-eager: set partition.assignment.strategy={CLASS}")]
    );
    assert_eq!(with("stickyrack.strategy=stiky"), ["bad-option: set stickyrack.strategy=sticky"]);
    assert_eq!(with("stickyrack.balance=load\nstickyrack.costs=a:2\nstickyrack.loadWindowMs=5000"), NONE);
    assert_eq!(
        with("stickyrack.balance=load\nstickyrack.strategy=COOPERATIVE_RANGE"),
        ["bad-option: remove stickyrack.balance or stickyrack.strategy"]
    );
}

#[test]
fn each_quarkus_channel_is_a_consumer() {
    let file = "kafka.client.rack=a
        mp.messaging.connector.smallrye-kafka.partition.assignment.strategy=CLASS
        mp.messaging.incoming.orders.connector=smallrye-kafka
        %prod.mp.messaging.incoming.orders.heartbeat.interval.ms=5000
        mp.messaging.incoming.orders.heartbeat.interval.ms=1000
        mp.messaging.incoming.\"a.b\".connector=smallrye-kafka
        mp.messaging.incoming.mqtt.connector=smallrye-mqtt
        mp.messaging.incoming.mqtt.session.timeout.ms=1
        kafka.session.timeout.ms=12000";
    assert_eq!(found("a.properties", file), [format!("{SLOW} [\"channel orders in profile prod\"]")]);
    let bare = found("a.properties --profile dev", &format!("{file}\nstickyrack.weight=2"));
    assert_eq!(bare, ["ignored-key: write kafka.stickyrack.weight"]);
}

#[test]
fn a_connect_workers_own_group_is_not_its_consumers() {
    let worker = "key.converter=x\ngroup.id=connect\nsession.timeout.ms=1000\nconsumer.client.rack=a
        consumer.partition.assignment.strategy=CLASS\nconsumer.session.timeout.ms=12000\nconsumer.heartbeat.interval.ms=5000";
    assert_eq!(found("worker.properties", worker), [SLOW]);
    let variables = worker.lines().map(|line| {
        let (key, value) = line.trim().split_once('=').unwrap();
        format!("CONNECT_{}={value}\n", key.to_uppercase().replace('.', "_"))
    });
    assert_eq!(found("worker.env", &variables.collect::<String>()), [SLOW]);
    assert_eq!(
        found("worker.properties", &format!("{worker}\nclient.rack=b"))[1],
        "ignored-key: write consumer.client.rack"
    );

    let connector = "connector.class=x\nconsumer.override.stickyrack.weight=200\nconsumer.max.poll.records=5";
    assert_eq!(
        found("sink.properties", connector),
        ["ignored-key: write consumer.override.max.poll.records"]
    );
}

#[test]
fn a_file_that_is_not_understood_is_refused() {
    let lists = (1..30).map(|n| format!("k{n}: &k{n} {{a: *k{0}, b: *k{0}, c: *k{0}}}\n", n - 1));
    let bomb = format!("k0: &k0 x\n{}", lists.collect::<String>());
    for (name, content, words) in [
        ("a.properties", YAML, "a.properties:2: this looks like YAML"),
        ("a.yml", "spring:\n\tkafka: {", "a.yml:2: "),
        ("a.yml", "spring: {a: 1}\nspring: {b: 2}", "a.yml:2: \"spring\" is there twice"),
        ("a.yml", "kind: Deployment\nspec: {replicas: 3}", "no consumer settings"),
        ("a.yml", "spring.cloud.stream.kafka.binder.brokers: a", "Spring Cloud Stream"),
        ("a.yml", &bomb, "more than 50 MB"),
        ("a.yml", &"- ".repeat(100), "deeper than 50"),
        ("a.env", "KAFKA_GROUP_ID=g", "no consumer settings"),
        ("a.env", "A=1\nPASSWORD='secret", "a.env:2: a quote is not closed"),
        ("a.json", "{\"group.id\": \"g\"}", "no consumer settings"),
    ] {
        let refusal = check(name, content).unwrap_err();
        assert!(refusal.contains(words) && !refusal.contains("secret"), "{refusal}");
    }
}
