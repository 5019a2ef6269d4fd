//! Group files and options: what is accepted, and how the rest is refused.

use stickyrack_core::file::assign_json;
use stickyrack_core::{ErrorKind, Options};

fn refusal(text: &str) -> (ErrorKind, String) {
    let error = assign_json(text, &Options::default()).unwrap_err();
    (error.kind(), error.to_string())
}

#[test]
fn the_result_has_every_member_and_no_empty_topic() {
    let text = r#"{"topics": {"t": 1, "u": 0}, "members": [
        {"id": "b", "topics": ["u"], "owned": {"t": [0]}}, {"id": "a", "topics": ["t", "u"], "rack": null}]}"#;
    let expected = concat!(
        r#"{"target":{"a":{"t":[0]},"b":{}},"assignment":{"a":{},"b":{}},"revoke":{"a":{},"b":{"t":[0]}},"#,
        r#""score":{"balance":0.01,"remote":0,"off_leader":0,"moved":0,"strayed":0,"spread":1},"#,
        r#""current":{"balance":0.0,"remote":0,"off_leader":0,"moved":0,"strayed":0,"spread":0},"#,
        r#""warnings":["idle members: \"b\""]}"#
    );
    assert_eq!(assign_json(text, &Options::default()).unwrap(), expected);
    let as_saved_on_windows = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    assert_eq!(assign_json(&as_saved_on_windows, &Options::default()).unwrap(), expected);
}

#[test]
fn an_error_names_its_place() {
    let member = |fields: &str| {
        format!(
            r#"{{"topics": {{}}, "members": [{{"id": "a", "instance_id": "p", "topics": []}}, {fields}]}}"#
        )
    };
    let topics = |entries: &str| format!(r#"{{"members": [], "topics": {{{entries}}}}}"#);
    for (text, expected) in [
        (member(r#"{"id": "b", "topics": [], "rak": "x"}"#), "members[1].rak: unknown field `rak`"),
        (member(r#"{"id": "b", "topics": [], "a\nb": 1}"#), r"members[1].a\nb: unknown field `a\nb`"),
        (member(r#"{"id": "a", "topics": []}"#), r#"members[1]: member id "a" is used twice"#),
        (
            member(r#"{"id": "b", "instance_id": "p", "topics": []}"#),
            r#"members[1]: instance id "p" is used twice"#,
        ),
        (member(r#"{"id": "b"}"#), "members[1]: missing field `topics`"),
        (member(r#"{"id": "b", "topics": "t"}"#), "members[1].topics: invalid type: string"),
        (
            member(r#"{"id": "b", "topics": [], "weight": 0}"#),
            "members[1]: weight 0 is not a whole number from 1 to 10000",
        ),
        (
            member(r#"{"id": "b", "topics": [], "owned": {"t": [1.5]}}"#),
            "members[1].owned.t[0]: invalid type: floating",
        ),
        (member(r#"["b", null, null, null, []]"#), "members[1]: invalid type: sequence, expected an object"),
        (topics(r#""t": -1"#), "topics.t: invalid type: integer `-1`, expected a partition count"),
        (topics(r#""t": [["a", 3]]"#), "topics.t[0][1]: invalid type: integer"),
        (topics(r#""t": 1, "t": 2"#), r#"topics: topic "t" is listed twice"#),
        (topics("") + "x", "trailing characters at line 1"),
        (String::new(), "EOF while parsing"),
    ] {
        let (kind, message) = refusal(&text);
        assert!(kind == ErrorKind::InvalidInput && message.starts_with(expected), "{message}");
    }
}

#[test]
fn each_limit_is_refused_by_name() {
    let over = |limit: &str| (ErrorKind::LimitExceeded, format!("the group is over the limit of {limit}"));
    assert_eq!(
        refusal(r#"{"topics": {"a": 5000000, "b": 5000001}, "members": []}"#),
        over("10,000,000 partitions")
    );
    assert_eq!(
        refusal(r#"{"topics": {"a": 18446744073709551615, "b": 2}, "members": []}"#),
        over("10,000,000 partitions")
    );
    let members = vec![r#"{"id": "", "topics": []}"#; 100_001].join(",");
    assert_eq!(refusal(&format!(r#"{{"topics": {{}}, "members": [{members}]}}"#)), over("100,000 members"));
}

#[test]
fn an_option_that_cannot_be_honoured_is_refused() {
    for (settings, expected) in [
        ("strategy=stiky", r#"unknown strategy "stiky": expected one of cooperative-sticky, sticky,"#),
        ("locale=off", r#"unknown option "locale""#),
        ("weight=10001", r#"weight "10001" is not a whole number from 1 to 10000"#),
        ("strategy=roundrobin,locality=replica", "the roundrobin strategy cannot honour locality=replica"),
        ("spread=strict,strategy=range", "the range strategy cannot honour spread=strict"),
        ("strategy=cooperative-range,weight=5", "the cooperative-range strategy cannot honour weight=5"),
        ("strategy=range", "members[0].weight: the range strategy cannot honour a weight"),
        ("weight=5", "weight is each member's own"),
        ("host=h", "host is each member's own"),
        (&format!("host={}", "h".repeat(256)), "a host of 256 bytes is longer than 255"),
    ] {
        let options = Options::parse(settings.split(',').map(|pair| pair.split_once('=').unwrap()));
        let text = r#"{"topics": {}, "members": [{"id": "a", "topics": [], "weight": 7}]}"#;
        let error = options.and_then(|options| assign_json(text, &options)).unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidOption && error.to_string().starts_with(expected),
            "{error}"
        );
    }
}
