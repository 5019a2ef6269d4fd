//! Peers that a real broker cannot play: silent, slow, foreign, or lying about sizes.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use kafka_protocol::messages::{HeartbeatRequest, ListGroupsRequest};
use stickyrack_cluster::{Connection, Connector, ErrorKind, Result, Shutter, Token};

/// Only a failing test reaches it.
fn far() -> Instant {
    Instant::now() + Duration::from_secs(120)
}

struct Peer(TcpStream);

impl Peer {
    /// The next request, from its correlation id on.
    fn request(&mut self) -> Vec<u8> {
        let mut length = [0; 4];
        self.0.read_exact(&mut length).unwrap();
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        self.0.read_exact(&mut frame).unwrap();
        frame.split_off(4)
    }

    fn reply(&mut self, request: &[u8], body: &[u8]) {
        self.0.write_all(&[&(body.len() as u32 + 4).to_be_bytes(), &request[..4], body].concat()).unwrap();
    }

    fn answer(&mut self, body: &[u8]) -> Vec<u8> {
        let request = self.request();
        self.reply(&request, body);
        request
    }

    /// Offers Heartbeat, ListGroups and the two requests of SASL.
    fn greet(&mut self) {
        let keys = [[0, 12, 0, 0, 0, 0], [0, 16, 0, 0, 0, 3], [0, 17, 0, 0, 0, 1], [0, 36, 0, 0, 0, 1]];
        self.answer(&[&[0, 0, 0, 0, 0, 4], keys.as_flattened()].concat());
    }

    fn offer_sasl(&mut self) {
        self.greet();
        self.answer(&[0; 6]);
    }
}

/// Plays `script` on each connection, and then keeps it open.
fn serve(script: impl Fn(&mut Peer) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        let mut open = Vec::new();
        for socket in listener.incoming() {
            let mut peer = Peer(socket.unwrap());
            script(&mut peer);
            open.push(peer);
        }
    });
    address
}

fn connect(
    servers: &str,
    settings: &[(&str, &str)],
    shutter: &Shutter,
    deadline: Instant,
) -> Result<Connection> {
    let connector = Connector::new([&[("bootstrap.servers", servers)], settings].concat(), None)?;
    connector.connect_any(connector.bootstrap(), shutter, deadline)
}

fn open(servers: &str) -> Result<Connection> {
    connect(servers, &[], &Shutter::default(), far())
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, words: &str) {
    let Err(error) = result else { panic!("it did not fail with {words:?}") };
    assert!(error.to_string().contains(words), "{error}");
}

#[test]
fn a_silent_or_dribbling_peer_meets_the_deadline() {
    let dribble = |peer: &mut Peer| {
        while peer.0.write_all(&[0, 1, 0, 0]).is_ok() {
            thread::sleep(Duration::from_millis(20));
        }
    };
    for address in [serve(|_| {}), serve(dribble)] {
        let deadline = Instant::now() + Duration::from_millis(300);
        assert_fails(connect(&address, &[], &Shutter::default(), deadline), "no answer in time");
    }
}

#[test]
fn a_silent_address_does_not_hide_a_live_one() {
    let (silent, live) = (serve(|_| {}), serve(Peer::greet));
    assert_eq!(open(&format!("{silent},{live}")).unwrap().address().to_string(), live);
}

#[test]
fn another_thread_ends_a_connection_that_is_being_made_or_waited_on() {
    for greets in [false, true] {
        let shutter = Shutter::default();
        let theirs = shutter.clone();
        let address = serve(move |peer| {
            if greets {
                peer.greet();
            }
            peer.request();
            theirs.shut();
        });
        let deadline = far();
        let connection = connect(&address, &[], &shutter, deadline);
        assert_fails(
            connection.and_then(|it| it.call(0..=0, |_| HeartbeatRequest::default(), deadline)),
            "shut",
        );
        assert!(Instant::now() < deadline);
    }
}

#[test]
fn one_thread_sends_while_another_waits_and_a_dropped_reply_is_skipped() {
    let connection = &open(&serve(|peer| {
        peer.greet();
        let requests = [peer.request(), peer.request(), peer.request()];
        requests.iter().zip(1..).for_each(|(request, code)| peer.reply(request, &[0, code]));
    }))
    .unwrap();
    let send = || connection.send(&HeartbeatRequest::default(), 0, far()).unwrap();
    let receive = |pending| connection.receive::<HeartbeatRequest>(pending, far()).unwrap().error_code;
    let first = send();
    thread::scope(|scope| {
        let waiter = scope.spawn(|| receive(first));
        let (_, third) = (send(), send());
        assert_eq!([waiter.join().unwrap(), receive(third)], [1, 3]);
    });
}

#[test]
fn a_foreign_or_oversized_reply_is_named() {
    for (bytes, words) in [
        (&b"HTTP/1.1 400 Bad Request\r\n"[..], "speaks HTTP"),
        (&[0x15, 3, 3, 0, 2, 2, 80], "speaks TLS"),
        (&[0x7f, 0xff, 0xff, 0xff], "over the limit"),
        (&[0, 0, 0, 4, 9, 9, 9, 9], "not Kafka's"),
    ] {
        assert_fails(open(&serve(move |peer| peer.0.write_all(bytes).unwrap())), words);
    }
}

/// Unguarded, each of these reserves hundreds of gigabytes, and the process aborts.
#[test]
fn a_count_beyond_the_reply_reserves_nothing() {
    for (version, body) in
        [(0, &[0, 0, 0x7f, 0xff, 0xff, 0xff][..]), (3, &[0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 0x0f])]
    {
        let connection = open(&serve(move |peer| {
            peer.greet();
            peer.answer(body);
        }))
        .unwrap();
        assert_fails(
            connection.call(version..=version, |_| ListGroupsRequest::default(), far()),
            "malformed",
        );
        assert!(!connection.is_usable());
    }
}

#[test]
fn a_large_plain_number_is_read_as_it_is() {
    let connection = open(&serve(|peer| {
        peer.greet();
        peer.answer(&[0x7f, 0xff, 0xff, 0xff, 0, 0, 0, 0, 0, 0]);
    }));
    let reply = connection.unwrap().call(1..=1, |_| ListGroupsRequest::default(), far());
    assert_eq!(reply.unwrap().throttle_time_ms, i32::MAX);
}

/// SaslAuthenticate's reply, in version 1.
fn accepted(message: &str, lifetime_ms: i64) -> Vec<u8> {
    let length = (message.len() as u32).to_be_bytes();
    [&[0, 0, 0xff, 0xff], &length, message.as_bytes(), &lifetime_ms.to_be_bytes()].concat()
}

fn log_in(address: &str, mechanism: &str) -> Result<Connection> {
    let login = [("sasl.mechanism", mechanism), ("sasl.username", "me"), ("sasl.password", "hunter2")];
    connect(
        address,
        &[&login[..], &[("security.protocol", "SASL_PLAINTEXT")]].concat(),
        &Shutter::default(),
        far(),
    )
}

#[test]
fn a_broker_that_repeats_the_password_is_not_quoted() {
    let address = serve(|peer| {
        peer.offer_sasl();
        peer.answer(&[&[0, 58, 0, 10][..], b"no hunter2", &[0; 12]].concat());
    });
    let error = log_in(&address, "PLAIN").err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Refused(58));
    assert!(error.to_string().ends_with("no [hidden]"), "{error}");
}

#[test]
fn a_scram_broker_must_prove_that_it_knows_the_password() {
    for (iterations, words) in [(1, "challenge is unsafe"), (4096, "does not know the password")] {
        let address = serve(move |peer| {
            peer.offer_sasl();
            let request = peer.request();
            let text = String::from_utf8_lossy(&request);
            let challenge = format!("r={}more,s=c2FsdA==,i={iterations}", text.rsplit_once(",r=").unwrap().1);
            peer.reply(&request, &accepted(&challenge, 0));
            if iterations > 1 {
                peer.answer(&accepted("v=c2FsdA==", 0));
            }
        });
        assert_fails(log_in(&address, "SCRAM-SHA-256"), words);
    }
}

#[test]
fn the_applications_token_is_kept_while_it_lasts_and_a_lapsing_login_retires_its_connection() {
    let (sender, messages) = mpsc::channel();
    let address = serve(move |peer| {
        peer.offer_sasl();
        sender.send(peer.answer(&accepted("", 1))).unwrap();
    });
    for (life_s, expected_calls) in [(3600, 1), (0, 2)] {
        let calls = Arc::new(AtomicUsize::new(0));
        let counted = calls.clone();
        let source = move || {
            counted.fetch_add(1, Ordering::Relaxed);
            let expires = Some(SystemTime::now() + Duration::from_secs(life_s));
            Ok(Token { value: "abc".into(), expires, extensions: vec![("pool".into(), "7".into())] })
        };
        let settings = [
            ("bootstrap.servers", &*address),
            ("security.protocol", "SASL_PLAINTEXT"),
            ("sasl.mechanisms", "OAUTHBEARER"),
        ];
        let connector = Connector::new(settings, Some(Arc::new(source))).unwrap();
        for _ in 0..2 {
            let connection =
                connector.connect(&connector.bootstrap()[0], &Shutter::default(), far()).unwrap();
            assert!(messages.recv().unwrap().ends_with(b"n,,\x01auth=Bearer abc\x01pool=7\x01\x01"));
            thread::sleep(Duration::from_millis(1));
            assert!(!connection.is_usable());
        }
        assert_eq!(calls.load(Ordering::Relaxed), expected_calls);
    }
}
