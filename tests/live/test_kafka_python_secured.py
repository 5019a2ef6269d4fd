"""kafka-python on a broker with TLS, logins and rights."""

import base64
import json
import subprocess
import time
from contextlib import closing

import pytest
from harness.brokers import Brokers, _free_ports
from harness.cluster import Cluster
from harness.group import Group
from kafka import KafkaAdminClient
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType
from kafka.errors import TopicAuthorizationFailedError
from kafka.net.sasl.oauth import AbstractTokenProvider
from kafka_python_programs import App, running

pytestmark = pytest.mark.long


class Tokens(AbstractTokenProvider):
    """The unsigned tokens that Kafka's default validator takes."""

    def __init__(self, user):
        self.user, self.failures = user, 0

    def token(self):
        if self.failures:
            self.failures -= 1
            raise RuntimeError("no token")
        now = int(time.time())
        parts = [{"alg": "none"}, {"sub": self.user, "iat": now - 60, "exp": now + 3600}]
        texts = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in parts)
        return "".join(f"{text.rstrip('=')}." for text in texts)


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """The plain address, and a function from a token provider to a consumer's settings."""
    folder = tmp_path_factory.mktemp("tls")
    store, certificate = folder / "broker.p12", folder / "broker.pem"
    keytool = ["keytool", "-keystore", store, "-storepass", "secret", "-alias", "broker"]
    identity = ["-keyalg", "EC", "-dname", "CN=broker", "-ext", "san=ip:127.0.0.1"]
    subprocess.run([*keytool, "-genkeypair", *identity], check=True)
    subprocess.run([*keytool, "-exportcert", "-rfc", "-file", certificate], check=True)
    plain, sasl, controller = (f"127.0.0.1:{port}" for port in _free_ports(3))
    settings = {
        "listeners": f"PLAINTEXT://{plain},SASL://{sasl},CONTROLLER://{controller}",
        "controller.quorum.voters": f"1@{controller}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL:SASL_SSL,CONTROLLER:PLAINTEXT",
        "ssl.keystore.location": str(store),
        "ssl.keystore.password": "secret",
        "ssl.keystore.type": "PKCS12",
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.sasl.oauthbearer.sasl.jaas.config": "org.apache.kafka.common.security."
        'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";',
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS",
    }

    def login(tokens):
        return {
            "bootstrap_servers": sasl,
            "security_protocol": "SASL_SSL",
            "ssl_cafile": str(certificate),
            "sasl_mechanism": "OAUTHBEARER",
            "sasl_oauth_token_provider": tokens,
        }

    with Brokers(1, settings=settings):
        yield plain, login


def test_logins_over_tls_a_token_provider_that_throws_and_rights(secured, tmp_path):
    plain, login = secured
    with Group(Cluster(plain), tmp_path) as group:
        topic, tokens = group.create_topic(1), Tokens("outsider")
        with App(group, metadata_max_age_ms=500, **login(tokens)) as leader:
            leader.poll_until(lambda: leader.held)

            # Every connection needs a new token, and for a while there is none.
            tokens.failures = 40
            leader.consumer._net.run(leader.consumer._manager.close, 1)
            leader.poll_until(lambda: not tokens.failures)
            group.grow_topic(topic, 2)
            group.send(1)
            leader.read(2)
            assert [name for name, _ in leader.calls] == ["assigned", "assigned"]

            secret = group.create_topic(2)
            group.send(1)
            right = (ACLOperation.READ, ACLPermissionType.ALLOW)
            acl = ACL("User:insider", "*", *right, ResourcePattern(ResourceType.TOPIC, secret))
            with closing(KafkaAdminClient(bootstrap_servers=plain)) as admin:
                admin.create_acls([acl])
            group.wait_for(lambda: secret not in leader.consumer.topics(), "the right to apply")
            insider = App(group, subscribes=False, **login(Tokens("insider")))
            insider.consumer.subscribe([secret])
            with running(insider):
                leader.poll_until(lambda: insider.count == 2)
                assert not insider.member.stats()["led-total"]

            leader.consumer.subscribe([secret])
            with pytest.raises(TopicAuthorizationFailedError):
                leader.poll_until(lambda: False)
