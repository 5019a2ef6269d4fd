//! Tokens from `sasl.oauthbearer.token.endpoint.url`: a file, or OAuth's client credentials grant.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::jaas::Jaas;
use super::{Token, TokenSource};
use crate::Result;
use crate::settings::Settings;
use crate::tls::{self, Tls};

const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_REPLY: u64 = 1 << 20;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'*');

pub(super) fn read(settings: &mut Settings, jaas: &Jaas, tls: Option<&Tls>) -> Result<Option<TokenSource>> {
    let mut text = |keys: &[&'static str], option| settings.text(keys).or_else(|| jaas.get(option));
    let id =
        text(&["sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"], "clientId");
    let secret_keys = ["sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"];
    let (secret, scope) = (text(&secret_keys, "clientSecret"), text(&["sasl.oauthbearer.scope"], "scope"));
    settings.choice(&["sasl.oauthbearer.grant.type"], &["client_credentials"])?;
    let is_encoded = settings.flag("sasl.oauthbearer.header.urlencode")? == Some(true);
    let mut extensions: Vec<_> = jaas.under("extension_").collect();
    if let Some(list) = settings.take(&["sasl.oauthbearer.extensions"]) {
        for pair in list.value.split(',') {
            let (key, value) =
                pair.split_once('=').ok_or_else(|| list.blame("expected key=value,key=value"))?;
            extensions.push((key.trim().into(), value.trim().into()));
        }
    }
    let Some(url) = settings.take(&["sasl.oauthbearer.token.endpoint.url"]) else { return Ok(None) };

    if let Some(path) = url.value.strip_prefix("file:") {
        let path =
            percent_decode_str(path.strip_prefix("//").unwrap_or(path)).decode_utf8_lossy().into_owned();
        return Ok(Some(Arc::new(move || {
            let text = std::fs::read_to_string(&path).map_err(|error| format!("{path}: {error}"))?;
            Ok(Token { value: text.trim().into(), expires: None, extensions: extensions.clone() })
        })));
    }
    let uri = url.value.trim().parse::<ureq::http::Uri>().ok();
    let uri = uri.filter(|it| matches!(it.scheme_str(), Some("http" | "https")));
    let uri = uri.ok_or_else(|| url.blame("expected an https, http or file URL"))?;
    let Some((id, secret)) = id.zip(secret) else {
        settings.refuse_rest("sasl.", &super::HARMLESS)?;
        return Err(url.blame("the endpoint needs a client id and a client secret"));
    };
    let login =
        [id, secret].map(|it| if is_encoded { utf8_percent_encode(&it, RESERVED).to_string() } else { it });
    let authorization = format!("Basic {}", BASE64_STANDARD.encode(login.join(":")));
    let agent = agent(settings, jaas, tls)?;
    Ok(Some(Arc::new(move || {
        let form = [("grant_type", "client_credentials")]
            .into_iter()
            .chain(scope.as_deref().map(|it| ("scope", it)));
        let request =
            agent.post(&uri).header("Authorization", &authorization).header("Accept", "application/json");
        // The rest of the URL may hold a secret.
        let blame = |fault| format!("{}: {fault}", uri.host().unwrap_or_default());
        let (value, expires) =
            request.send_form(form).map_err(|it| it.to_string()).and_then(token_of).map_err(blame)?;
        Ok(Token { value, expires, extensions: extensions.clone() })
    })))
}

/// The endpoint's certificate is always verified: by its own authorities if the settings name any, or else by
/// the system's and the brokers'.
fn agent(settings: &mut Settings, jaas: &Jaas, tls: Option<&Tls>) -> Result<Agent> {
    let options: Vec<_> = jaas.under("ssl.").map(|(key, value)| (format!("ssl.{key}"), value)).collect();
    let mut options = Settings::new(options.iter().map(|(key, value)| (&**key, &**value)))?;
    let in_jaas = tls::authorities(&mut options).and_then(|it| options.refuse_rest("ssl.", &[]).map(|()| it));
    let in_jaas = in_jaas.map_err(|error| error.at("sasl.jaas.config"))?;
    let trusted = match (settings.take(&["https.ca.location"]), settings.take(&["https.ca.pem"]), in_jaas) {
        (Some(location), ..) => tls::authorities_at(&location)?,
        (_, Some(text), _) => tls::certificates_in(&text)?,
        (.., Some(trusted)) => trusted,
        _ => [tls::system_authorities(), tls.and_then(|it| it.authorities.clone()).unwrap_or_default()]
            .concat(),
    };
    let trusted: Vec<_> = trusted.iter().map(|it| Certificate::from_der(it).to_owned()).collect();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(tls::cryptography()))
        .root_certs(RootCerts::new_with_certs(&trusted));
    let config = Agent::config_builder().tls_config(tls.build()).timeout_global(Some(TIMEOUT));
    Ok(config.max_redirects(0).max_idle_connections(0).http_status_as_error(false).build().into())
}

fn token_of(
    mut reply: ureq::http::Response<ureq::Body>,
) -> std::result::Result<(String, Option<SystemTime>), String> {
    let body =
        reply.body_mut().with_config().limit(LONGEST_REPLY).read_to_vec().map_err(|it| it.to_string())?;
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let Some(token) = body["access_token"].as_str().filter(|_| reply.status().is_success()) else {
        // Only OAuth's own codes are repeated, since a server may echo what it was sent.
        let codes =
            ["invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "invalid_scope"];
        let code = body["error"].as_str().filter(|it| codes.contains(it)).unwrap_or("no access_token");
        return Err(format!("the token endpoint answered {}, with {code}", reply.status()));
    };
    let expires =
        body["expires_in"].as_u64().and_then(|it| SystemTime::now().checked_add(Duration::from_secs(it)));
    Ok((token.into(), expires))
}
