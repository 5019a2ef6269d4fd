"""confluent-kafka over TLS and SASL, where the member has connections of its own."""

import time

import pytest
import test_confluent_kafka as programs
from confluent_kafka import KafkaError, admin
from confluent_programs import OURS, STOCK, Heard, config, poll_until, read
from harness.cluster import Cluster
from harness.group import Group
from harness.secured import PASSWORD, secured_broker
from test_describe_secured import token

from stickyrack.confluent_kafka import Consumer


class Stage:
    def __init__(self, secured, folder):
        self.secured, self.folder = secured, folder
        self.cluster = Cluster(secured.addresses["PLAINTEXT"])
        for kind in ("GROUP", "TOPIC"):
            self.allow("reader", kind)

    def allow(self, user, kind):
        right = admin.AclBinding(kind, "*", "LITERAL", f"User:{user}", "*", "READ", "ALLOW")
        self.cluster.admin.create_acls([right])[right].result()

    def group(self, listener="SASL_SSL", user="reader", **login):
        group = Group(self.cluster, self.folder)
        password = {"sasl.mechanism": "PLAIN", "sasl.username": user, "sasl.password": PASSWORD}
        group.login = {
            "bootstrap.servers": self.secured.addresses[listener],
            "security.protocol": "SASL_PLAINTEXT" if listener == "BRIEF" else listener,
            "ssl.ca.location": str(self.folder / "ca.crt"),
            **(login or password),
        }
        return group


def each_login_works(stage):
    asked = []

    def oauth_cb(text):
        asked.append(text)
        return token(3600), time.time() + 3600, "reader", {"trace": "1"}

    oauth = {
        "sasl.mechanism": "OAUTHBEARER",
        "sasl.oauthbearer.config": "a=b",
        "oauth_cb": oauth_cb,
    }
    keys = {"ssl.certificate.location": "client.crt", "ssl.key.location": "client.key"}
    certificate = {key: str(stage.folder / name) for key, name in keys.items()}
    for group in (stage.group(), stage.group(**oauth), stage.group("SSL", **certificate)):
        with group:
            programs.test_each_kind_of_commit(group, OURS)
    assert asked == ["a=b"] * 2, "librdkafka and the member each ask once"


def a_member_outlives_its_login(stage):
    with stage.group("BRIEF") as group, Consumer(config(group)) as consumer:
        heard, until = Heard(), time.monotonic() + 5
        consumer.subscribe([group.create_topic(1)], **heard.callbacks())
        poll_until(lambda _: time.monotonic() > until, consumer)
        group.send(1)
        read(consumer, 1)
        consumer.commit(asynchronous=False)
        assert heard == [("assign", [0])]


def a_refusal_is_reported_until_it_is_mended(stage):
    with stage.group(user="nobody") as group, Consumer(config(group)) as consumer:

        def poll_for(code):
            def has_come(seen):
                return seen and (seen[-1].error() and seen[-1].error().code()) == code

            poll_until(has_come, consumer)

        consumer.subscribe([group.create_topic(1)])
        group.send(1)
        poll_for(KafkaError.SASL_AUTHENTICATION_FAILED)
        consumer.set_sasl_credentials("limited", PASSWORD)
        poll_for(KafkaError.GROUP_AUTHORIZATION_FAILED)
        stage.allow("limited", "TOPIC")
        stage.allow("limited", "GROUP")
        poll_for(None)


def test_security(tmp_path):
    """One test, so that parallel workers do not each start the broker."""
    with secured_broker(tmp_path) as secured:
        stage = Stage(secured, tmp_path)
        each_login_works(stage)
        a_member_outlives_its_login(stage)
        a_refusal_is_reported_until_it_is_mended(stage)


@pytest.mark.long
@pytest.mark.parametrize("client", [STOCK, OURS], ids=["stock", "ours"])
def test_every_program_over_sasl_ssl(tmp_path, client):
    with secured_broker(tmp_path) as secured:
        stage = Stage(secured, tmp_path)
        for name, program in vars(programs).items():
            if name.startswith("test_"):
                with stage.group() as group:
                    program(group, client)
