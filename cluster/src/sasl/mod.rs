//! The `sasl.*` settings, and logging in.

mod endpoint;
mod jaas;
mod oauth;
mod scram;

use std::time::{Duration, Instant};

use jaas::Jaas;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use oauth::Tokens;
pub use oauth::{Token, TokenSource};

use crate::settings::Settings;
use crate::tls::Tls;
use crate::{Connection, Error, Result, Shutter};

const MECHANISMS: [&str; 4] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"];

/// They tune retries and timeouts, belong to a broker, or belong to Kerberos, which is refused as a mechanism.
const HARMLESS: [&str; 10] = [
    "sasl.kerberos.",
    "sasl.login.refresh.",
    "sasl.login.retry.",
    "sasl.login.connect.timeout.ms",
    "sasl.login.read.timeout.ms",
    "sasl.oauthbearer.jwks.",
    "sasl.oauthbearer.expected.",
    "sasl.oauthbearer.clock.skew.seconds",
    "sasl.oauthbearer.scope.claim.name",
    "sasl.oauthbearer.sub.claim.name",
];

pub(crate) struct Sasl {
    mechanism: &'static str,
    credentials: Credentials,
}

enum Credentials {
    Password { user: String, password: String, is_delegation_token: bool },
    Bearer(Tokens),
}

impl Sasl {
    pub fn read(settings: &mut Settings, tls: Option<&Tls>, tokens: Option<TokenSource>) -> Result<Self> {
        let mechanism =
            settings.choice(&["sasl.mechanism", "sasl.mechanisms"], &MECHANISMS)?.ok_or_else(|| {
                let choices = MECHANISMS.join(", ");
                Error::settings(format!(
                    "sasl.mechanism: its default, GSSAPI, is not supported: expected {choices}"
                ))
            })?;
        let jaas = settings.take(&["sasl.jaas.config"]).map(|it| Jaas::parse(&it, mechanism));
        let jaas = jaas.transpose()?.unwrap_or_default();
        let user = settings.text(&["sasl.username"]).or_else(|| jaas.get("username"));
        let password = settings.text(&["sasl.password"]).or_else(|| jaas.get("password"));
        let mut harmless = HARMLESS.to_vec();
        let credentials = if mechanism == "OAUTHBEARER" {
            Credentials::Bearer(Tokens::read(settings, &jaas, tls, tokens)?)
        } else {
            harmless.push("sasl.oauthbearer.");
            settings.refuse_rest("sasl.", &harmless)?;
            let (user, password) = user.zip(password).ok_or_else(|| {
                let places = "in sasl.jaas.config, or in sasl.username and sasl.password";
                Error::settings(format!("{mechanism} needs a user name and a password, {places}"))
            })?;
            let is_delegation_token = jaas.get("tokenauth").is_some_and(|it| it.eq_ignore_ascii_case("true"));
            Credentials::Password { user, password, is_delegation_token }
        };
        settings.refuse_rest("sasl.", &harmless)?;
        Ok(Self { mechanism, credentials })
    }

    /// Returns the time after which the connection should carry no new request, if the broker sets one.
    pub fn log_in(
        &self,
        connection: &Connection,
        shutter: &Shutter,
        deadline: Instant,
    ) -> Result<Option<Instant>> {
        let started = Instant::now();
        let mut login = Login { connection, mechanism: self.mechanism, deadline, secret: "", lifetime_ms: 0 };
        login.shake_hands()?;
        let token;
        match &self.credentials {
            Credentials::Password { user, password, is_delegation_token } => {
                login.secret = password;
                if self.mechanism == "PLAIN" {
                    login.exchange(&format!("\0{user}\0{password}"))?;
                } else {
                    scram::log_in(&mut login, user, password, *is_delegation_token)?;
                }
            }
            Credentials::Bearer(tokens) => {
                token = tokens.current(shutter, deadline)?;
                login.secret = &token.value;
                // A broker that accepts the token says nothing.
                let objection = login.exchange(&token.message())?;
                if !objection.is_empty() {
                    tokens.forget();
                    return Err(login.refusal(&objection));
                }
            }
        }
        let lifetime = u64::try_from(login.lifetime_ms).ok().filter(|&ms| ms > 0).map(Duration::from_millis);
        Ok(lifetime.and_then(|it| started.checked_add(it / 5 * 4)))
    }
}

struct Login<'a> {
    connection: &'a Connection,
    mechanism: &'static str,
    deadline: Instant,
    /// Struck from whatever the broker says.
    secret: &'a str,
    lifetime_ms: i64,
}

impl Login<'_> {
    fn shake_hands(&self) -> Result<()> {
        let request = SaslHandshakeRequest::default().with_mechanism(self.mechanism.into());
        let reply = self.connection.call(1..=1, |_| request, self.deadline)?;
        let message = match ResponseError::try_from_code(reply.error_code) {
            None => return Ok(()),
            Some(ResponseError::UnsupportedSaslMechanism) => {
                let offered: Vec<_> = reply.mechanisms.iter().map(|it| it.as_str()).collect();
                format!("the broker does not offer {}, only {}", self.mechanism, offered.join(", "))
            }
            Some(_) => "this port takes no SASL login: is security.protocol right?".into(),
        };
        Err(Error::refused(ResponseError::UnsupportedSaslMechanism, message).at(self.connection.address()))
    }

    fn exchange(&mut self, message: &str) -> Result<String> {
        let request = SaslAuthenticateRequest::default().with_auth_bytes(message.to_owned().into());
        let reply = self.connection.call(0..=2, |_| request, self.deadline)?;
        if let Some(error) = ResponseError::try_from_code(reply.error_code) {
            return Err(self.refusal(&reply.error_message.map_or(error.to_string(), |it| it.to_string())));
        }
        self.lifetime_ms = reply.session_lifetime_ms;
        Ok(String::from_utf8_lossy(&reply.auth_bytes).into())
    }

    fn refusal(&self, reason: &str) -> Error {
        let reason =
            if self.secret.is_empty() { reason.into() } else { reason.replace(self.secret, "[hidden]") };
        let message = format!("the {} login failed: {reason}", self.mechanism);
        Error::refused(ResponseError::SaslAuthenticationFailed, message).at(self.connection.address())
    }
}
