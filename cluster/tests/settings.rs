//! What is refused before any connection is made. Logins and stores meet a real broker in tests/live.

use stickyrack_cluster::{Connector, ErrorKind};

fn read(lines: &str) -> stickyrack_cluster::Result<Connector> {
    let pairs = lines.split('|').map(|line| line.split_once('=').unwrap());
    Connector::new([("bootstrap.servers", "127.0.0.1:1")].into_iter().chain(pairs), None)
}

const TLS: &str = "security.protocol=ssl|enable.ssl.certificate.verification=false";
const PLAIN: &str = "security.protocol=SASL_PLAINTEXT|sasl.mechanism=PLAIN";
const OAUTH: &str = "security.protocol=SASL_PLAINTEXT|sasl.mechanism=OAUTHBEARER";

#[test]
fn what_cannot_be_honoured_is_refused_by_name_and_no_secret_is_quoted() {
    for (base, lines, words) in [
        (TLS, "security.protocol=TLS", "security.protocol"),
        (TLS, "security.providers=com.example.Fips", "security.providers is not supported"),
        (TLS, "ssl.crl.location=/crl.pem", "ssl.crl.location is not supported"),
        (TLS, "ssl.engine.factory.class=com.example.Engine", "ssl.engine.factory.class"),
        (TLS, "ssl.trustore.password=hunter2", "ssl.trustore.password is not supported"),
        (TLS, "ssl.keystore.type=PKCS11", "ssl.keystore.type"),
        (TLS, "ssl.enabled.protocols=TLSv1.1", "ssl.enabled.protocols"),
        (TLS, "ssl.cipher.suites=HIGH:!aNULL", "ssl.cipher.suites"),
        (TLS, "ssl.ca.location=/no/such.pem", "ssl.ca.location: /no/such.pem"),
        (TLS, "ssl.ca.pem=hunter2", "ssl.ca.pem: it holds no certificate"),
        (TLS, "ssl.key.pem=hunter2", "ssl.key.pem: the key has no certificate"),
        (TLS, "ssl.key.location=-----BEGIN PRIVATE KEY-----hunter2", "expected a file's path"),
        (TLS, "config.providers=file|ssl.key.password=${file:hunter2}", "config.providers"),
        (PLAIN, "sasl.mechanism=", "GSSAPI"),
        (PLAIN, "sasl.mechanism=GSSAPI", "GSSAPI"),
        (PLAIN, "sasl.mechanism=AWS_MSK_IAM", "AWS_MSK_IAM"),
        (PLAIN, "sasl.password=hunter2", "needs a user name"),
        (PLAIN, "sasl.client.callback.handler.class=a.B", "sasl.client.callback.handler.class"),
        (PLAIN, "sasl.jaas.config=a.Krb5LoginModule required password=hunter2;", "Krb5LoginModule"),
        (PLAIN, "sasl.jaas.config=a.PlainLoginModule required password=\"hunter2;", "sasl.jaas.config"),
        (PLAIN, "sasl.jaas.config=hunter2 required;", "sasl.jaas.config"),
        (OAUTH, "sasl.password=hunter2", "needs a source of tokens"),
        (OAUTH, "sasl.login.callback.handler.class=a.Handler", "a.Handler"),
        (OAUTH, "sasl.oauthbearer.assertion.file=/jwt", "sasl.oauthbearer.assertion.file"),
        (OAUTH, "sasl.oauthbearer.token.endpoint.url=ftp://hunter2", "expected an https"),
        (PLAIN, "bootstrap.servers=SASL_SSL://127.0.0.1:1", "does not match security.protocol"),
        (PLAIN, "bootstrap.servers=me:hunter2@127.0.0.1:1", "cannot hold a login"),
        (PLAIN, "bootstrap.servers=127.0.0.1:99999", "is not HOST:PORT"),
    ] {
        let Err(error) = read(&format!("{base}|{lines}")) else { panic!("{lines} was accepted") };
        assert_eq!(error.kind(), ErrorKind::Settings);
        assert!(
            error.to_string().contains(words) && !error.to_string().contains("hunter2"),
            "{lines}: {error}"
        );
    }
}

#[test]
fn settings_that_do_not_apply_are_ignored() {
    let others = "group.id=a|ssl.crl.location=/crl.pem|sasl.kerberos.service.name=kafka";
    read(&format!("{PLAIN}|sasl.username=a|sasl.password=b|{others}")).unwrap();
}

#[test]
fn addresses_come_in_both_clients_forms() {
    let connector = read("bootstrap.servers=a:1, PLAINTEXT://b:2,[::1]:3,c").unwrap();
    let addresses: Vec<_> = connector.bootstrap().iter().map(ToString::to_string).collect();
    assert_eq!(addresses, ["a:1", "b:2", "[::1]:3", "c:9092"]);
}
