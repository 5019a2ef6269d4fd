//! From settings to connections that are ready for requests.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use crate::sasl::Sasl;
use crate::settings::Settings;
use crate::shutter::race;
use crate::stream::Stream;
use crate::tls::Tls;
use crate::{Address, Connection, Error, Result, Shutter, TokenSource};

/// librdkafka's default for `receive.message.max.bytes`.
const LONGEST_REPLY: usize = 100_000_000;

/// Clones share their keys and their token.
#[derive(Clone)]
pub struct Connector(Arc<Setup>);

struct Setup {
    bootstrap: Vec<Address>,
    client_id: String,
    is_allowed: fn(&SocketAddr) -> bool,
    longest_reply: usize,
    tls: Option<Tls>,
    sasl: Option<Sasl>,
}

impl Connector {
    /// Takes a whole client's settings, under Java's keys or librdkafka's, and reads the files that they
    /// name. It connects to nothing. A security setting that would apply and cannot be honoured is refused
    /// by name; settings that are not about connections are ignored.
    ///
    /// `tokens` is the application's own source for OAUTHBEARER, and goes before any that the settings name.
    pub fn new<'a>(
        settings: impl IntoIterator<Item = (&'a str, &'a str)>,
        tokens: Option<TokenSource>,
    ) -> Result<Self> {
        let mut settings = Settings::new(settings)?;
        let protocols = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"];
        let protocol = settings.choice(&["security.protocol"], &protocols)?.unwrap_or("PLAINTEXT");
        settings.refuse_rest("security.", &[])?;
        settings.refuse_rest("plugin.library.paths", &[])?;

        let servers = settings.text(&["bootstrap.servers", "metadata.broker.list"]).unwrap_or_default();
        let servers = servers.split([',', ' ']).filter(|it| !it.is_empty());
        let bootstrap = servers.map(|it| Address::parse(it, protocol)).collect::<Result<Vec<_>>>()?;
        if bootstrap.is_empty() {
            return Err(Error::settings("bootstrap.servers names no broker"));
        }
        let is_allowed = match settings.choice(&["broker.address.family"], &["any", "v4", "v6"])? {
            Some("v4") => SocketAddr::is_ipv4,
            Some("v6") => SocketAddr::is_ipv6,
            _ => |_: &SocketAddr| true,
        };
        let longest_reply = match settings.take(&["receive.message.max.bytes"]) {
            Some(it) => it.value.trim().parse().map_err(|_| it.blame("expected a number of bytes"))?,
            None => LONGEST_REPLY,
        };
        let client_id = settings.text(&["client.id"]).unwrap_or_else(|| "stickyrack".into());
        let tls = protocol.ends_with("SSL").then(|| Tls::read(&mut settings)).transpose()?;
        let sasl = protocol.starts_with("SASL").then(|| Sasl::read(&mut settings, tls.as_ref(), tokens));
        let sasl = sasl.transpose()?;
        Ok(Self(Arc::new(Setup { bootstrap, client_id, is_allowed, longest_reply, tls, sasl })))
    }

    pub fn bootstrap(&self) -> &[Address] {
        &self.0.bootstrap
    }

    /// Dials, secures the connection and logs in.
    pub fn connect(&self, address: &Address, shutter: &Shutter, deadline: Instant) -> Result<Connection> {
        let Setup { client_id, is_allowed, longest_reply, tls, sasl, .. } = &*self.0;
        let mut stream =
            Stream::open(address, *is_allowed, shutter, deadline).map_err(|it| it.at(address))?;
        let mut hint = "is it a Kafka broker, and is security.protocol right?";
        if let Some(tls) = tls {
            let secured = tls.session(&address.host).and_then(|session| stream.secure(session, deadline));
            let handshake = "during the TLS handshake: does this port use TLS, or want a client certificate?";
            secured.map_err(|error| error.hint(handshake).at(address))?;
            // Under TLS 1.3 a broker judges the client's certificate after the handshake.
            hint = "is it a Kafka broker, and does it want a client certificate?";
        }
        let mut connection =
            Connection::greet(address.clone(), stream, client_id, deadline).map_err(|it| it.hint(hint))?;
        let expires = sasl.as_ref().map(|it| it.log_in(&connection, shutter, deadline)).transpose()?;
        connection.admit(*longest_reply, expires.flatten());
        Ok(connection)
    }

    /// Connects to the first of these that answers. A silent one holds up the next for a quarter of a second.
    pub fn connect_any(
        &self,
        addresses: &[Address],
        shutter: &Shutter,
        deadline: Instant,
    ) -> Result<Connection> {
        if addresses.is_empty() {
            return Err(Error::network("no broker is known"));
        }
        let attempts = addresses.iter().cloned().map(|address| {
            let connector = self.clone();
            move |shutter: Shutter| connector.connect(&address, &shutter, deadline)
        });
        race(attempts, shutter, deadline)
    }
}
