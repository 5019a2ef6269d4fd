//! OAUTHBEARER (RFC 7628): where tokens come from, and how long one is kept.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Map, Value};

use super::endpoint;
use super::jaas::Jaas;
use crate::settings::Settings;
use crate::tls::Tls;
use crate::{Error, Result, Shutter, lock};

#[derive(Clone)]
pub struct Token {
    pub value: String,
    /// `None` for one that is not to be used twice.
    pub expires: Option<SystemTime>,
    pub extensions: Vec<(String, String)>,
}

/// Gives a new token, or says why not. It is called on a thread of its own, one call at a time, when a
/// connection is made and the last token has lived four fifths of its life.
pub type TokenSource = Arc<dyn Fn() -> std::result::Result<Token, String> + Send + Sync>;

/// Kafka's handlers for a token endpoint, old and new.
const HANDLERS: [&str; 2] = [
    "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler",
    "org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerLoginCallbackHandler",
];

impl Token {
    pub(super) fn message(&self) -> String {
        let extensions =
            String::from_iter(self.extensions.iter().map(|(key, value)| format!("{key}={value}\x01")));
        format!("n,,\x01auth=Bearer {}\x01{extensions}\x01", self.value)
    }

    /// A broker would quote a malformed message, or take part of it for another field.
    fn check(&self) -> std::result::Result<(), String> {
        if self.value.is_empty() || !self.value.bytes().all(|it| it.is_ascii_graphic()) {
            return Err("the token is empty, or holds a character that no token may".into());
        }
        let is_bad = |(key, value): &&(String, String)| {
            key == "auth"
                || key.is_empty()
                || !key.bytes().all(|it| it.is_ascii_alphabetic())
                || value.contains('\x01')
        };
        self.extensions
            .iter()
            .find(is_bad)
            .map_or(Ok(()), |(key, _)| Err(format!("extension {key:?} is not allowed")))
    }
}

pub(super) struct Tokens {
    source: TokenSource,
    /// A token, and when to get the next. It is locked during a call of `source`.
    kept: Arc<Mutex<Option<(Token, SystemTime)>>>,
}

impl Tokens {
    pub fn read(
        settings: &mut Settings,
        jaas: &Jaas,
        tls: Option<&Tls>,
        own: Option<TokenSource>,
    ) -> Result<Self> {
        settings.choice(&["sasl.login.callback.handler.class"], &HANDLERS)?;
        settings.choice(&["sasl.oauthbearer.method"], &["default", "oidc"])?;
        let config = settings.text(&["sasl.oauthbearer.config"]).unwrap_or_default();
        let allows_unsecured = settings.flag("enable.sasl.oauthbearer.unsecure.jwt")? == Some(true);
        let endpoint = endpoint::read(settings, jaas, tls)?;
        let unsecured =
            || if allows_unsecured { unsecured_by_config(&config) } else { unsecured_by_jaas(jaas) };
        let source = own.or(endpoint).or_else(unsecured);
        // A key that names another source says more than "no source".
        if source.is_none() {
            settings.refuse_rest("sasl.", &super::HARMLESS)?;
        }
        let missing = "OAUTHBEARER needs a source of tokens, such as sasl.oauthbearer.token.endpoint.url";
        Ok(Self { source: source.ok_or_else(|| Error::settings(missing))?, kept: Arc::default() })
    }

    pub fn current(&self, shutter: &Shutter, deadline: Instant) -> Result<Token> {
        let (source, kept) = (self.source.clone(), self.kept.clone());
        let token = shutter.detach(deadline, move || {
            let mut kept = lock(&kept);
            let now = SystemTime::now();
            if let Some((token, _)) = kept.as_ref().filter(|(_, renew_at)| now < *renew_at) {
                return Ok(token.clone());
            }
            match source().and_then(|token| token.check().map(|()| token)) {
                Ok(token) => {
                    let life = token.expires.and_then(|it| it.duration_since(now).ok()).unwrap_or_default();
                    *kept = Some((token.clone(), now + life / 5 * 4));
                    Ok(token)
                }
                // The last fifth of a token's life is there to outlast a failing source.
                Err(cause) => {
                    match kept.as_ref().filter(|(token, _)| token.expires > Some(SystemTime::now())) {
                        Some((token, _)) => Ok(token.clone()),
                        None => Err(Error::network(cause)),
                    }
                }
            }
        });
        token.map_err(|error| error.at("no OAUTHBEARER token"))
    }

    pub fn forget(&self) {
        // If it is locked, a new token is on its way.
        if let Ok(mut kept) = self.kept.try_lock() {
            *kept = None;
        }
    }
}

fn unsecured_by_jaas(jaas: &Jaas) -> Option<TokenSource> {
    let claims: Map<_, _> =
        jaas.under("unsecuredLoginStringClaim_").map(|(name, it)| (name, it.into())).collect();
    let extensions = jaas.under("unsecuredLoginExtension_").collect();
    (!claims.is_empty()).then(|| unsecured(claims, jaas.get("unsecuredLoginLifetimeSeconds"), extensions))
}

/// From librdkafka's `principal=admin lifeSeconds=600 ...`.
fn unsecured_by_config(config: &str) -> Option<TokenSource> {
    let pairs = || config.split_whitespace().filter_map(|pair| pair.split_once('='));
    let get = |name| pairs().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned());
    let mut claims = Map::new();
    claims.insert(get("principalClaimName").unwrap_or("sub".into()), get("principal")?.into());
    if let Some(scope) = get("scope") {
        claims.insert(get("scopeClaimName").unwrap_or("scope".into()), scope.split(',').collect());
    }
    let extensions =
        pairs().filter_map(|(name, value)| Some((name.strip_prefix("extension_")?.into(), value.into())));
    Some(unsecured(claims, get("lifeSeconds"), extensions.collect()))
}

/// The unsigned tokens that both clients make for a broker in development.
fn unsecured(
    claims: Map<String, Value>,
    life_s: Option<String>,
    extensions: Vec<(String, String)>,
) -> TokenSource {
    let life = Duration::from_secs(life_s.and_then(|it| it.parse::<u32>().ok()).unwrap_or(3600).into());
    Arc::new(move || {
        let (now, mut claims) = (SystemTime::now(), claims.clone());
        for (name, time) in [("iat", now), ("exp", now + life)] {
            claims.insert(name.into(), time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().into());
        }
        let [header, claims] = [r#"{"alg":"none"}"#.into(), Value::Object(claims).to_string()]
            .map(|it| BASE64_URL_SAFE_NO_PAD.encode(it));
        Ok(Token {
            value: format!("{header}.{claims}."),
            expires: Some(now + life),
            extensions: extensions.clone(),
        })
    })
}
