//! What `assign` and `simulate` share: files as people save them, limits, and names that stay text.

mod support;

use std::process::{Command, Stdio};

use serde_json::json;
use support::{ROOT, STICKYRACK, feed, read, run};

const SAMPLES: [(&str, &str); 2] = [
    ("assign - --json", "examples/group.json"),
    ("simulate - --json", "examples/simulations/gc-pauses.json"),
];

#[test]
fn a_byte_order_mark_windows_line_ends_and_accents_change_nothing() {
    for (command, path) in SAMPLES {
        let clean = run(command, read(path));
        let saved = format!("\u{feff}{}", read(path).replace('\n', "\r\n"));
        assert_eq!(run(command, saved).text(), clean.text());
        let accent = |text: &str| text.replace("m2", "m2-é").replace("orders", "orders-ü-注文");
        assert_eq!(run(command, accent(&read(path))).text(), accent(clean.text()));
    }
}

#[test]
fn other_encodings_and_comments_are_refused_with_the_cause() {
    for (command, path) in SAMPLES {
        let text = read(path).replace("m2", "é");
        let latin1: Vec<u8> = text.chars().map(|c| c as u8).collect();
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        run(command, latin1).is_refused("UTF-8");
        run(command, utf16).is_refused("UTF-8");
        run(command, text.replacen('\n', "\n// production\n", 1)).is_refused("line 2");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn each_limit_is_refused_by_name_within_a_gibibyte() {
    let group = |partitions: u64, members: usize, topics: usize| {
        let topics = vec!["\"t\""; topics].join(",");
        let members: Vec<_> =
            (0..members).map(|id| format!(r#"{{"id":"{id}","topics":[{topics}]}}"#)).collect();
        format!(r#"{{"topics":{{"t":{partitions}}},"members":[{}]}}"#, members.join(","))
    };
    let capped = |command: &str, group: String| {
        let args = ["-c", r#"ulimit -v 1048576 && exec "$@""#, "sh", STICKYRACK, command, "-"];
        feed(Command::new("sh").args(args), group.as_bytes())
    };
    for command in ["assign", "simulate"] {
        capped(command, group(10_000_001, 1, 1)).is_refused("limit of 10,000,000 partitions");
        capped(command, group(u64::MAX, 1, 1)).is_refused("limit of 10,000,000 partitions");
        capped(command, group(1, 100_001, 1)).is_refused("limit of 100,000 members");
    }
    // 200 MB of text, so once is enough.
    capped("assign", group(1, 100_000, 501)).is_refused("limit of 50,000,000 subscriptions");
}

#[test]
fn names_cannot_steer_the_terminal() {
    let name = "a\u{1b}[2J\n\u{202e}b";
    let group = json!({"topics": {name: 2}, "members": [
        {"id": name, "rack": name, "topics": [name]}, {"id": "other", "topics": [name]},
    ]});
    let mut simulation = group.clone();
    simulation["events"] = json!([
        {"at_ms": 0, "event": "leave", "member": name},
        {"at_ms": 1, "event": "pause", "member": name, "for_ms": 1},
    ]);
    let (table, causes) = (run("assign -", group.to_string()), run("simulate -", simulation.to_string()));
    let refusal = run("assign -", json!({name: 1}).to_string());
    for (text, times) in [(table.text(), 4), (causes.text(), 2), (refusal.stderr(), 2)] {
        assert!(text.matches(r"a\u{1b}[2J\n\u{202e}b").count() >= times, "{text}");
        assert!(!text.contains(['\u{1b}', '\u{202e}']));
    }
}

#[test]
fn a_reader_that_goes_away_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(STICKYRACK);
    command.args(["assign", "examples/group.json"]).current_dir(ROOT).stdout(writer).stderr(Stdio::piped());
    let output = command.output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
