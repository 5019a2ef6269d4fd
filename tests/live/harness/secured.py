"""One node with a listener for each security protocol, and the keys that its clients need."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.brokers import Brokers, _free_ports

MODULES = "org.apache.kafka.common.security"
# Of every user. It has each character that some format treats specially.
PASSWORD = "hunter2 \\\"=,;#'"
STORE_PASSWORD = "hunter2-store"
KEY_PASSWORD = "hunter2-key"
USERS = ("reader", "limited")


def quoted(text: str) -> str:
    """As a string in a JAAS line in a properties file."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\\", "\\\\") + '"'


def make_keys(folder: Path) -> None:
    """`ca` signs `broker` and `client`. `stranger` and `pinned` sign themselves."""

    def run(command: str) -> None:
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)

    def certificate(name: str, subject: str, more: str = "", key: str = "ec") -> None:
        curve = "-pkeyopt ec_paramgen_curve:P-256" if key == "ec" else ""
        files = f"-keyout {name}.key -out {name}.crt"
        run(f"openssl req -x509 -newkey {key} {curve} -nodes {files} -subj /CN={subject} {more}")

    signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:false"
    certificate("ca", "authority")
    certificate("stranger", "stranger")
    certificate("pinned", "localhost")
    certificate("broker", "broker", f"{signed} -addext subjectAltName=IP:127.0.0.1")
    certificate("client", "reader", signed, key="rsa:2048")
    for name in ("broker", "pinned", "client"):
        files = f"-in {name}.crt -inkey {name}.key -out {name}.p12"
        run(f"openssl pkcs12 -export {files} -name own -passout pass:{STORE_PASSWORD}")
    run(f"openssl pkcs8 -topk8 -in client.key -out sealed.key -passout pass:{KEY_PASSWORD}")
    keytool = "keytool -J-XX:TieredStopAtLevel=1 -noprompt"
    for store, kind in (("trust.jks", "JKS"), ("trust.p12", "PKCS12")):
        target = f"-keystore {store} -storetype {kind} -storepass {STORE_PASSWORD}"
        run(f"{keytool} -importcert -file ca.crt {target}")
    run(
        f"{keytool} -importkeystore -srckeystore client.p12 -srcstorepass {STORE_PASSWORD} "
        f"-srcalias own -destkeystore client.jks -deststoretype JKS "
        f"-deststorepass {STORE_PASSWORD} -destkeypass {KEY_PASSWORD}"
    )


@dataclass(frozen=True)
class Secured:
    keys: Path
    # By listener. PLAINTEXT has every right. SSL wants a client certificate. PINNED is SSL with a
    # certificate that signs itself, and names its host only as the CN. A BRIEF login lasts 2 s.
    addresses: dict[str, str]


@contextmanager
def secured_broker(folder: Path) -> Iterator[Secured]:
    """Nobody but PLAINTEXT has any right until a test grants it."""
    make_keys(folder)
    protocols = {name: name for name in ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")}
    protocols |= {"PINNED": "SSL", "CONTROLLER": "PLAINTEXT", "BRIEF": "SASL_PLAINTEXT"}
    ports = zip(protocols, _free_ports(len(protocols)), strict=True)
    addresses = {name: f"127.0.0.1:{port}" for name, port in ports}
    addresses["PINNED"] = addresses["PINNED"].replace("127.0.0.1", "localhost")
    users = " ".join(f"user_{user}={quoted(PASSWORD)}" for user in USERS)
    logins = {
        "PLAIN": f"plain.PlainLoginModule required {users};",
        "SCRAM-SHA-256": "scram.ScramLoginModule required;",
        "SCRAM-SHA-512": "scram.ScramLoginModule required;",
        "OAUTHBEARER": "oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="broker";',
    }
    settings = {
        "listeners": ",".join(f"{name}://{address}" for name, address in addresses.items()),
        "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
        "controller.quorum.voters": f"1@{addresses['CONTROLLER']}",
        "num.network.threads": "1",
        "ssl.keystore.location": str(folder / "broker.p12"),
        "ssl.keystore.password": STORE_PASSWORD,
        "ssl.truststore.location": str(folder / "trust.jks"),
        "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/,DEFAULT",
        "listener.name.ssl.ssl.client.auth": "required",
        "listener.name.pinned.ssl.keystore.location": str(folder / "pinned.p12"),
        "sasl.enabled.mechanisms": ",".join(logins),
        "listener.name.brief.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.brief.plain.connections.max.reauth.ms": "2000",
        "connection.failed.authentication.delay.ms": "0",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    for listener in ("sasl_plaintext", "sasl_ssl", "brief"):
        for mechanism, login in logins.items():
            key = f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config"
            settings[key] = f"{MODULES}.{login}"
    with Brokers(1, settings=settings):
        yield Secured(folder, addresses)
