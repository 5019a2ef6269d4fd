"""`stickyrack describe` against each kind of security, with the files that Java and kcat take."""

import base64
import json
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from confluent_kafka import admin
from harness import describe
from harness.base import wait_for
from harness.cluster import Cluster
from harness.group import Group
from harness.secured import (
    KEY_PASSWORD,
    MODULES,
    PASSWORD,
    STORE_PASSWORD,
    quoted,
    secured_broker,
)

PEM_TRUST = "ssl.ca.location={keys}/ca.crt"
JKS_TRUST = f"ssl.truststore.location={{keys}}/trust.jks|ssl.truststore.password={STORE_PASSWORD}"
P12_TRUST = JKS_TRUST.replace(".jks", ".p12") + "|ssl.truststore.type=PKCS12"
PEM_KEY = "ssl.certificate.location={keys}/client.crt|ssl.key.location={keys}/client.key"
SEALED_KEY = PEM_KEY.replace("client.key", "sealed.key") + f"|ssl.key.password={KEY_PASSWORD}"
P12_KEY = f"ssl.keystore.location={{keys}}/client.p12|ssl.keystore.password={STORE_PASSWORD}"
JKS_KEY = P12_KEY.replace(".p12", ".jks") + f"|ssl.key.password={KEY_PASSWORD}"
INLINE = (
    "ssl.truststore.type=PEM|ssl.truststore.certificates={ca}|ssl.keystore.type=PEM"
    f"|ssl.keystore.certificate.chain={{client}}|ssl.keystore.key={{sealed}}"
    f"|ssl.key.password={KEY_PASSWORD}"
)
OAUTH = "sasl.mechanism=OAUTHBEARER"
BEARER = f"{OAUTH}|sasl.jaas.config={MODULES}.oauthbearer.OAuthBearerLoginModule required"
ENDPOINT = "sasl.oauthbearer.token.endpoint.url"
JAVA_OIDC = (
    f'{BEARER} clientId="reader" clientSecret="hunter2" scope="kafka read";|{ENDPOINT}={{endpoint}}'
    f"|sasl.login.callback.handler.class={MODULES}.oauthbearer.OAuthBearerLoginCallbackHandler"
)
KCAT_OIDC = (
    f"{OAUTH}|sasl.oauthbearer.method=oidc|{ENDPOINT}={{endpoint}}"
    "|sasl.oauthbearer.scope=kafka read"
    "|sasl.oauthbearer.client.id=reader|sasl.oauthbearer.client.secret=hunter2"
)


def java(mechanism, user="reader", password=PASSWORD):
    module = "plain.PlainLoginModule" if mechanism == "PLAIN" else "scram.ScramLoginModule"
    login = f'\\\n  username="{user}" \\\n  password={quoted(password)};'
    return f"sasl.mechanism={mechanism}|sasl.jaas.config={MODULES}.{module} required {login}"


def kcat(mechanism, user="reader", password=PASSWORD):
    return f"sasl.mechanisms={mechanism}|sasl.username={user}|sasl.password={password}"


ACCEPTED = [
    ("SSL", f"{JKS_TRUST}|{JKS_KEY}"),
    ("SSL", f"{P12_TRUST}|{P12_KEY}|ssl.protocol=TLSv1.2"),
    ("SSL", f"{INLINE}|ssl.cipher.suites=TLS_AES_128_GCM_SHA256"),
    ("SSL", f"{PEM_TRUST}|{PEM_KEY}"),
    ("SSL", f"{PEM_TRUST}|{SEALED_KEY}"),
    ("SSL", f"enable.ssl.certificate.verification=false|{P12_KEY}"),
    ("PINNED", "ssl.ca.location={keys}/pinned.crt"),
    ("SASL_SSL@localhost", f"{JKS_TRUST}|{java('PLAIN')}|ssl.endpoint.identification.algorithm="),
    *(
        row
        for mechanism in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
        for row in (
            ("SASL_PLAINTEXT", kcat(mechanism)),
            ("SASL_SSL", f"{JKS_TRUST}|{java(mechanism)}"),
        )
    ),
    ("SASL_PLAINTEXT", f'{BEARER} unsecuredLoginStringClaim_sub="reader";'),
    (
        "SASL_PLAINTEXT",
        f"{OAUTH}|enable.sasl.oauthbearer.unsecure.jwt=true|sasl.oauthbearer.config=principal=reader",
    ),
    ("SASL_PLAINTEXT", f"{BEARER};|{ENDPOINT}=file://{{keys}}/token"),
    ("SASL_SSL", f"{JKS_TRUST}|{JAVA_OIDC}"),
    ("SASL_PLAINTEXT", f"{KCAT_OIDC}|https.ca.location={{keys}}/ca.crt"),
]

STRANGER = "ssl.certificate.location={keys}/stranger.crt|ssl.key.location={keys}/stranger.key"
REFUSED = [
    ("SSL", P12_KEY, "is not trusted"),
    ("SSL", f"ssl.ca.location={{keys}}/stranger.crt|{PEM_KEY}", "is not trusted"),
    ("PINNED", PEM_TRUST, "is not trusted"),
    ("PINNED@127.0.0.1", "ssl.ca.location={keys}/pinned.crt", "not valid for name"),
    ("SSL@localhost", f"{PEM_TRUST}|{PEM_KEY}", "not valid for name"),
    ("SSL", PEM_TRUST, "client certificate"),
    ("SSL", f"{PEM_TRUST}|{STRANGER}", "client certificate"),
    ("SSL", f"{PEM_TRUST}|{PEM_KEY}|ssl.key.location={{keys}}/stranger.key", "does not belong"),
    ("SSL", f"{JKS_TRUST}x|{JKS_KEY}", "ssl.truststore.location: the password is wrong"),
    ("SSL", f"{JKS_TRUST}|{JKS_KEY}x", "ssl.key.password is wrong"),
    ("SSL", f"{P12_TRUST}|{P12_KEY}x", "ssl.keystore.location: the password is wrong"),
    ("SSL", f"{PEM_TRUST}|{SEALED_KEY}x", "ssl.key.password is wrong"),
    *(
        ("SASL_SSL", f"{JKS_TRUST}|{java(mechanism, password='hunter2')}", "login failed")
        for mechanism in ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
    ),
    ("SASL_PLAINTEXT", f"{BEARER};|{ENDPOINT}=file://{{keys}}/expired", "login failed"),
    ("SASL_SSL", f"{PEM_TRUST}|{KCAT_OIDC}x", "401 Unauthorized, with invalid_client"),
    ("SASL_PLAINTEXT", KCAT_OIDC, "no OAUTHBEARER token: 127.0.0.1"),
    ("BRIEF", kcat("SCRAM-SHA-256"), "does not offer SCRAM-SHA-256, only PLAIN"),
    ("SSL", "security.protocol=PLAINTEXT", "security.protocol"),
    ("SASL_PLAINTEXT", "security.protocol=PLAINTEXT", "security.protocol"),
    ("PLAINTEXT", f"security.protocol=SSL|{PEM_TRUST}", "does this port use TLS"),
    ("PLAINTEXT", f"security.protocol=SASL_PLAINTEXT|{kcat('PLAIN')}", "takes no SASL login"),
]


def token(life_s):
    now = int(time.time())
    parts = [{"alg": "none"}, {"sub": "reader", "iat": now - 100, "exp": now + life_s}]
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in parts)
    return "".join(f"{part.rstrip('=')}." for part in encoded)


class Issuer(BaseHTTPRequestHandler):
    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"]))
        asked = (base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")), form)
        is_right = asked == (b"reader:hunter2", b"grant_type=client_credentials&scope=kafka+read")
        granted = {"access_token": token(3600), "expires_in": 3600}
        refused = {"error": "invalid_client", "error_description": str(asked)}
        body = json.dumps(granted if is_right else refused).encode()
        self.send_response(200 if is_right else 401)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Stage:
    """The broker, a token endpoint, and a live group on which `reader` has every right it needs."""

    def __init__(self, secured, group, endpoint):
        self.secured, self.group, self.endpoint = secured, group, endpoint

    def flags(self, listener, lines):
        listener, _, host = listener.partition("@")
        keys = self.secured.keys
        names = {"ca": "ca.crt", "client": "client.crt", "sealed": "sealed.key"}
        pem = {
            name: (keys / file).read_text().replace("\n", " \\\n") for name, file in names.items()
        }
        pem = {name: text.removesuffix("\\\n") for name, text in pem.items()}
        protocol = {"PINNED": "SSL", "BRIEF": "SASL_PLAINTEXT"}.get(listener, listener)
        text = f"security.protocol={protocol}|{lines}".replace("|", "\n")
        file = keys / "client.properties"
        file.write_text(text.format(keys=keys, endpoint=self.endpoint, **pem))
        usual_host, port = self.secured.addresses[listener].split(":")
        return f"{host or usual_host}:{port}", "--command-config", file, "--group", self.group.id

    def allow(self, user, operation, kind, name):
        right = admin.AclBinding(
            kind, name, "LITERAL", f"User:{user}", "*", operation, admin.AclPermissionType.ALLOW
        )
        self.group.cluster.admin.create_acls([right])[right].result()


def each_login_works_and_writes_no_secret(stage):
    def is_ready():
        # The broker applies users and rights a moment after it has accepted them.
        return describe.run(*stage.flags("SASL_PLAINTEXT", kcat("SCRAM-SHA-512"))).returncode == 0

    wait_for(is_ready, "the last user")
    page, saved = stage.secured.keys / "page.html", stage.secured.keys / "group.json"
    for listener, lines in ACCEPTED:
        flags = stage.flags(listener, lines)
        result = describe.run(*flags, "--json", "--html", page, "--save", saved)
        assert result.returncode == 0, (lines, result.stderr)
        [found] = json.loads(result.stdout)["groups"]
        assert (len(found["members"]), found["unowned"]) == (1, 0), lines
        assert "hunter2" not in result.stdout + result.stderr + page.read_text() + saved.read_text()


def each_refusal_names_its_cause_and_no_secret(stage):
    for listener, lines, words in REFUSED:
        result = describe.run(*stage.flags(listener, lines))
        assert (result.returncode, result.stdout) == (2, ""), (listener, lines)
        assert words in result.stderr and "hunter2" not in result.stderr, (listener, lines)


def a_missing_right_costs_only_its_columns(stage):
    group = stage.group
    flags = stage.flags("SASL_PLAINTEXT", kcat("PLAIN", "limited"))
    assert "no Describe right on the group" in describe.run(*flags).stderr
    assert describe.report(*flags[:3])["groups"] == []

    def look(still_refused):
        def once():
            result = describe.run(*flags, "--json", sample_ms=300)
            report = json.loads(result.stdout) if result.returncode == 0 else None
            notes = " ".join(report["notes"]) if report else ""
            return report and still_refused(notes) and (report["groups"][0], report)

        return wait_for(once, "the right to apply")

    stage.allow("limited", "DESCRIBE", "GROUP", group.id)
    found, _ = look(lambda notes: "no Describe right on the topic" in notes)
    [member], [topic] = found["members"], group.topics
    assert (member["rack"], member["assigned"]) == ("az-b", {topic: [0, 1]})
    assert [found[key] for key in ("lag", "unowned", "current", "best")] == [None] * 4
    assert "cannot be described" in describe.run(*flags, "--save", stage.secured.keys / "no").stderr

    stage.allow("limited", "DESCRIBE", "TOPIC", topic)
    found, report = look(lambda notes: "no bytes (no Read right on the topic)" in notes)
    assert found["lag"] >= 0 and found["best"]["remote"] == found["current"]["remote"]
    assert (found["reads"]["cross_zone"], found["reads"]["bytes_per_day"]) == (2, None)
    assert report["follower_fetching"] is None
    assert any("no DescribeConfigs right" in note for note in report["notes"])

    stage.allow("limited", "READ", "TOPIC", topic)
    stage.allow("limited", "DESCRIBE_CONFIGS", "BROKER", "kafka-cluster")
    found, report = look(lambda notes: not notes)
    assert report["follower_fetching"] is True and found["reads"]["bytes_per_day"] is not None


def a_watch_outlives_its_login(stage):
    with describe.Watch(
        stage.secured.keys / "watch", *stage.flags("BRIEF", kcat("PLAIN"))
    ) as watch:
        started = time.monotonic()
        wait_for(lambda: time.monotonic() > started + 2.5, "the first login to lapse")
        stage.group.members[0].stop()
        wait_for(lambda: " left" in watch.text(), "the departure")


def test_security(tmp_path, monkeypatch):
    """One test, so that parallel workers do not each start the broker."""
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "127.0.0.1")
    with (
        secured_broker(tmp_path) as secured,
        Group(Cluster(secured.addresses["PLAINTEXT"]), tmp_path) as group,
        HTTPServer(("127.0.0.1", 0), Issuer) as issuer,
    ):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tmp_path / "broker.crt", tmp_path / "broker.key")
        issuer.socket = context.wrap_socket(issuer.socket, server_side=True)
        (tmp_path / "token").write_text(token(3600) + "\n")
        (tmp_path / "expired").write_text(token(-50))
        stage = Stage(secured, group, f"https://127.0.0.1:{issuer.server_port}/token")

        topic = group.create_topic(2)
        stage.allow("reader", "DESCRIBE", "GROUP", group.id)
        stage.allow("reader", "READ", "TOPIC", topic)
        for mechanism in (admin.ScramMechanism.SCRAM_SHA_256, admin.ScramMechanism.SCRAM_SHA_512):
            kind = admin.ScramCredentialInfo(mechanism, 4096)
            user = admin.UserScramCredentialUpsertion("reader", kind, PASSWORD.encode())
            group.cluster.admin.alter_user_scram_credentials([user])["reader"].result()
        group.produce(interval_ms=100)
        group.join("confluent-kafka", stock=True, rack="az-b")

        threading.Thread(target=issuer.serve_forever, daemon=True).start()
        try:
            each_login_works_and_writes_no_secret(stage)
            each_refusal_names_its_cause_and_no_secret(stage)
        finally:
            issuer.shutdown()
        a_missing_right_costs_only_its_columns(stage)
        a_watch_outlives_its_login(stage)
