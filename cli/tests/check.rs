//! `stickyrack check`, run as users run it.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

const GOOD: &str = "group.id=orders\nclient.rack=az-a\n\
    partition.assignment.strategy=io.stickyrack.kafka.CooperativeStickyAssignor\n";

/// A folder of the running test's own.
fn folder() -> PathBuf {
    let folder =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("check").join(std::thread::current().name().unwrap());
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

fn command(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_stickyrack"))
        .current_dir(folder())
        .arg("check")
        .args(arguments)
        .output()
        .unwrap()
}

/// Checks the contents as `0.properties`, `1.properties` and so on.
fn run(files: &[impl AsRef<[u8]>], options: &[&str]) -> Output {
    let names: Vec<_> = (0..files.len()).map(|index| format!("{index}.properties")).collect();
    for (name, content) in names.iter().zip(files) {
        std::fs::write(folder().join(name), content).unwrap();
    }
    command(&names.iter().map(String::as_str).chain(options.iter().copied()).collect::<Vec<_>>())
}

/// Each finding as `rule: fix`.
fn findings(files: &[impl AsRef<[u8]>], options: &[&str]) -> Vec<String> {
    let output = run(files, &[options, &["--json"]].concat());
    let json: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let findings = json["findings"].as_array().unwrap();
    assert_eq!(output.status.code(), Some(i32::from(!findings.is_empty())));
    findings
        .iter()
        .map(|found| format!("{}: {}", found["rule"].as_str().unwrap(), found["fix"].as_str().unwrap()))
        .collect()
}

fn with(lines: &str, options: &[&str]) -> Vec<String> {
    findings(&[format!("{GOOD}{lines}")], options)
}

fn refusal(output: Output) -> String {
    assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

const NONE: [&str; 0] = [];

#[test]
fn a_heartbeat_may_be_a_third_of_the_session_and_no_more() {
    assert_eq!(with("heartbeat.interval.ms=15000", &[]), NONE);
    assert_eq!(
        with("heartbeat.interval.ms=15001", &[]),
        ["heartbeat-too-slow: set heartbeat.interval.ms=15000"]
    );
    assert_eq!(with("session.timeout.ms=6000", &[]), ["heartbeat-too-slow: set heartbeat.interval.ms=2000"]);
}

#[test]
fn the_assignor_class_alone_gets_advice_on_its_heartbeat_and_passes() {
    let advice = |lines: &str| {
        let output = run(&[format!("{GOOD}{lines}")], &["--json"]);
        assert!(output.status.success());
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["advice"][0]["fix"]
            .as_str()
            .map(String::from)
    };
    assert!(advice("").unwrap().starts_with("set heartbeat.interval.ms=500,"));
    assert_eq!(advice("heartbeat.interval.ms=500"), None);
    assert_eq!(advice("partition.assignment.strategy=io.stickyrack.kafka.RangeAssignor"), None);
}

#[test]
fn a_session_stays_within_the_brokers_range() {
    let session = |ms: u32| with(&format!("heartbeat.interval.ms=1000\nsession.timeout.ms={ms}"), &[]);
    assert_eq!(session(5_999), ["session-out-of-range: set session.timeout.ms=6000"]);
    assert_eq!(session(6_000), NONE);
    assert_eq!(session(1_800_000), NONE);
    assert_eq!(session(1_800_001), ["session-out-of-range: set session.timeout.ms=1800000"]);
}

#[test]
fn only_a_static_members_session_must_outlast_a_restart() {
    let restart = |ms| with("group.instance.id=orders-0", &["--restart-ms", ms]);
    assert_eq!(with("", &["--restart-ms", "60000"]), NONE);
    assert_eq!(restart("45000"), NONE);
    assert_eq!(restart("60000"), ["session-shorter-than-restart: set session.timeout.ms=90000"]);
    assert!(restart("2000000")[0].ends_with("group.max.session.timeout.ms=2000000 on the brokers"));
}

#[test]
fn a_batch_takes_at_most_a_tenth_of_the_poll_interval() {
    assert_eq!(with("", &["--record-ms", "60"]), NONE);
    assert_eq!(with("", &["--record-ms", "100"]), ["batch-too-large: set max.poll.records=300"]);
    assert_eq!(with("max.poll.interval.ms=5500", &["--record-ms", "1.1"]), NONE);
    assert_eq!(
        with("", &["--record-ms", "40000"]),
        ["batch-too-large: set max.poll.records=1 and max.poll.interval.ms=400000"]
    );
    assert!(refusal(run(&[GOOD], &["--record-ms", "0"])).contains("above 0"));
}

#[test]
fn an_instance_id_may_be_in_one_file_of_a_group() {
    let member = |group: &str, id: &str| format!("{GOOD}group.id={group}\ngroup.instance.id={id}");
    let found = findings(&[member("g", "a"), member("g", "a"), member("g", "a-2"), member("g", "a")], &[]);
    assert_eq!(found.len(), 2);
    assert!(found[0].starts_with("duplicate-instance-id: set group.instance.id=a-3,"));
    assert!(found[1].starts_with("duplicate-instance-id: set group.instance.id=a-4,"));
    assert_eq!(findings(&[member("g", "a"), member("h", "a")], &[]), NONE);
    assert_eq!(findings(&[member("g", "${POD}"), member("g", "${POD}")], &[]), NONE);
    assert_eq!(findings(&[member("g", "a")], &["./0.properties"]), NONE);
}

#[test]
fn a_deployments_pod_name_is_no_instance_id() {
    for id in ["order-app-7d9f8b6c5d-x2k4p", "order-app-66b6c48dd-8vq2w-1"] {
        let found = with(&format!("group.instance.id={id}"), &[]);
        assert!(found[0].starts_with("random-instance-id: set group.instance.id=order-app-0 "), "{found:?}");
    }
    for id in ["orders-0", "orders", "app-payments01-east1", "app-production-alpha", "ip-10-0-12-34"] {
        assert_eq!(with(&format!("group.instance.id={id}"), &[]), NONE);
    }
}

#[test]
fn one_eager_assignor_makes_the_whole_list_eager() {
    let list = |classes: &str| with(&format!("partition.assignment.strategy={classes}"), &[]);
    let advice =
        "silently-eager: set partition.assignment.strategy=io.stickyrack.kafka.CooperativeStickyAssignor";
    let mixed =
        "io.stickyrack.kafka.CooperativeStickyAssignor, org.apache.kafka.clients.consumer.RangeAssignor";
    assert_eq!(list(mixed), [format!("{advice} once every member offers it")]);
    assert_eq!(findings(&["client.rack=az-a"], &[]), [advice]);
    assert_eq!(list("io.stickyrack.kafka.RangeAssignor"), NONE);
    assert_eq!(list("io.stickyrack.kafka.CooperativeRangeAssignor,com.example.RangeAssignor"), NONE);
}

#[test]
fn librdkafkas_names_become_classes() {
    assert_eq!(
        with("partition.assignment.strategy=range,roundrobin", &[]),
        ["librdkafka-strategy-name: set partition.assignment.strategy=\
          io.stickyrack.kafka.RangeAssignor,io.stickyrack.kafka.RoundRobinAssignor"]
    );
}

#[test]
fn the_consumer_protocol_takes_no_strategy_or_session() {
    assert_eq!(findings(&["client.rack=a\ngroup.protocol=consumer"], &[]), NONE);
    let found = with("group.protocol=CONSUMER\nsession.timeout.ms=100", &[]);
    assert_eq!(found.len(), 2);
    assert!(found[0].starts_with("timeout-with-consumer-protocol: remove session.timeout.ms"));
    assert!(found[1].starts_with("strategy-with-consumer-protocol: remove partition.assignment.strategy"));
}

#[test]
fn a_missing_or_empty_rack_is_found() {
    assert!(with("client.rack=", &[])[0].starts_with("no-rack: set client.rack"));
    assert!(findings(&["group.protocol=consumer"], &[])[0].starts_with("no-rack: "));
}

#[test]
fn following_the_advice_leaves_no_finding() {
    let options = ["--restart-ms", "20000", "--record-ms", "250"];
    for session in [0, 100, 5_000, 10_000, 2_000_000] {
        let mut lines =
            format!("group.instance.id=a\nsession.timeout.ms={session}\nheartbeat.interval.ms=900000\n");
        for finding in with(&lines, &options) {
            lines += &format!("{}\n", finding.split_once(": set ").unwrap().1);
        }
        assert_eq!(with(&lines, &options), NONE, "{lines}");
    }
}

#[test]
fn spring_boots_keys_are_kafkas() {
    let spring = "spring.kafka.consumer.properties.session.timeout.ms=9000\n\
        spring.kafka.properties.session.timeout.ms=60000\n\
        spring.kafka.properties.client.rack=az-a\n\
        spring.kafka.consumer.heartbeat-interval=4s\n\
        spring.kafka.consumer.max-poll-records=${BATCH}\n\
        spring.kafka.consumer.properties.partition.assignment.strategy=io.stickyrack.kafka.StickyAssignor";
    assert_eq!(
        findings(&[spring], &["--record-ms", "1000"]),
        ["heartbeat-too-slow: set heartbeat.interval.ms=3000"]
    );
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    let clean =
        "session.timeout.ms=5000\nclient.rack=zürich\npartition.assignment.strategy=range,roundrobin\n";
    let expected = findings(&[clean], &[]);
    assert_eq!(expected.len(), 3);
    let saved: [Vec<u8>; 8] = [
        format!("\u{feff}{clean}").into(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "  \r").replace('=', " : ").into(),
        format!("# café \\\n{clean}  ! session.timeout.ms=45000").into(),
        clean.replace(',', ",\\\r\n    ").replace('ü', "\\u00fc").into(),
        format!("{}\\", clean.trim_end()).into(),
        clean.chars().map(|latin1| latin1 as u8).collect(),
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for file in saved {
        assert_eq!(findings(&[&file], &[]), expected, "{}", String::from_utf8_lossy(&file));
    }
}

#[test]
fn a_file_that_cannot_be_read_is_refused_with_its_place() {
    let message = |content: &str| refusal(run(&[GOOD, content], &[]));
    assert!(message("\nsession.timeout.ms=45s").contains("1.properties:2: session.timeout.ms is \"45s\""));
    assert!(message("max.poll.records=5 # few").contains("a comment needs a line of its own"));
    assert!(
        message("group.id=g\nssl.keystore.location=C:\\users").contains("1.properties:2: Malformed \\uxxxx")
    );
    assert!(
        message("spring:\n  kafka:\n    consumer:\n      group-id: g").contains(":1: this looks like YAML")
    );
    assert!(refusal(command(&["absent.properties"])).contains("absent.properties: "));
}

#[test]
fn a_value_cannot_steer_the_terminal() {
    let output = run(&[format!("{GOOD}partition.assignment.strategy=range,\\u001b[2J\\nforged")], &[]);
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(text.contains("forged") && !text.contains('\u{1b}') && !text.contains("\nforged"), "{text}");
}

#[test]
fn the_manuals_example_prints_what_the_manual_shows() {
    let page = include_str!("../../docs/check.md");
    let block = |kind: &str| page.split_once(&format!("```{kind}\n")).unwrap().1.split_once("```").unwrap().0;
    std::fs::write(folder().join("orders.properties"), block("properties")).unwrap();
    let (line, shown) = block("console").split_once('\n').unwrap();
    let arguments: Vec<_> = line.strip_prefix("$ stickyrack check ").unwrap().split(' ').collect();
    assert_eq!(String::from_utf8(command(&arguments).stdout).unwrap(), shown);
}

#[test]
fn balance_by_load_needs_a_consumer_that_can_measure() {
    let load = "stickyrack.balance=load\nstickyrack.costs=orders:2.5\nstickyrack.load.window.ms=30000\n";
    assert_eq!(with(load, &["--stickyrack-consumer"]), NONE);
    let [finding] = &with(load, &[])[..] else { panic!() };
    assert!(finding.starts_with("cannot-measure: remove stickyrack.balance, or use StickyrackConsumer"));
    let kip_848 = format!("group.id=a\nclient.rack=a\ngroup.protocol=consumer\n{load}");
    assert_eq!(
        findings(&[kip_848], &["--stickyrack-consumer"]),
        ["cannot-measure: remove stickyrack.balance, or set group.protocol=classic"]
    );
}

#[test]
fn the_options_of_load_are_judged_together() {
    for (lines, finding) in [
        ("balance=laod", "set stickyrack.balance=load"),
        ("costs=a:1", "set stickyrack.balance=load, or remove stickyrack.costs"),
        ("load.window.ms=5000", "set stickyrack.balance=load, or remove stickyrack.load.window.ms"),
        ("balance=load costs=a", "change or remove stickyrack.costs"),
        ("balance=load load.window.ms=5", "change or remove stickyrack.load.window.ms"),
        ("balance=load spread=strict", "remove stickyrack.balance or stickyrack.spread"),
    ] {
        let lines: String = lines.split(' ').map(|it| format!("stickyrack.{it}\n")).collect();
        assert_eq!(with(&lines, &["--stickyrack-consumer"]), [format!("bad-option: {finding}")]);
    }
    let range = "partition.assignment.strategy=io.stickyrack.kafka.RangeAssignor\nstickyrack.balance=load";
    assert_eq!(with(range, &["--stickyrack-consumer"]), ["bad-option: change or remove stickyrack.balance"]);
    assert_eq!(with("stickyrack.balance=${BALANCE}\nstickyrack.costs=a:1", &[]), NONE);
}
