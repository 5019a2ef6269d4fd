//! The `ssl.*` settings.

mod jks;
mod stores;
mod verifier;

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, ClientConnection, InconsistentKeys, SupportedProtocolVersion};
pub(crate) use stores::{authorities, authorities_at, certificates_in, system_authorities};
use verifier::Verifier;

use crate::settings::Settings;
use crate::{Error, ErrorKind, Result};

/// They choose among Java's implementations, or where Windows keeps its authorities.
const HARMLESS: [&str; 4] = [
    "ssl.keymanager.algorithm",
    "ssl.trustmanager.algorithm",
    "ssl.secure.random.implementation",
    "ssl.ca.certificate.stores",
];

pub(crate) struct Tls {
    config: Arc<ClientConfig>,
    /// Those that the settings name, if any.
    pub authorities: Option<Vec<CertificateDer<'static>>>,
}

impl Tls {
    pub fn read(settings: &mut Settings) -> Result<Self> {
        let provider = Arc::new(provider(settings)?);
        let versions = versions(settings)?;
        let (authorities, identity) = (stores::authorities(settings)?, stores::identity(settings)?);
        let checks_chain = settings.flag("enable.ssl.certificate.verification")?.unwrap_or(true);
        let key = "ssl.endpoint.identification.algorithm";
        let checks_name = match settings.take_raw(key).map(|it| it.trim().to_ascii_lowercase()).as_deref() {
            None | Some("https") => true,
            Some("" | "none") => false,
            Some(_) => return Err(Error::settings(format!("{key}: expected https, none or nothing"))),
        };
        settings.refuse_rest("ssl.", &HARMLESS)?;

        let trusted = checks_chain.then(|| authorities.clone().unwrap_or_else(system_authorities));
        let verifier = Verifier::new(trusted, checks_name, provider.signature_verification_algorithms)?;
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&versions)
            .map_err(|error| Error::settings(error).at("ssl.cipher.suites and ssl.enabled.protocols"))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let config = match identity {
            None => builder.with_no_client_auth(),
            Some((chain, key)) => {
                let key = provider.key_provider.load_private_key(key).map_err(|_| {
                    Error::settings(
                        "the client's key is not RSA of 2048 bits or more, P-256, P-384 or Ed25519",
                    )
                })?;
                let certified = CertifiedKey::new(chain, key);
                // Any other failure is rustls's dislike of a certificate that is the broker's to judge.
                if certified.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
                    return Err(Error::settings("the client's key does not belong to its certificate"));
                }
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certified)))
            }
        };
        Ok(Self { config: Arc::new(config), authorities })
    }

    pub fn session(&self, host: &str) -> Result<ClientConnection> {
        let name =
            ServerName::try_from(host.to_owned()).map_err(|error| Error::new(ErrorKind::Tls, error))?;
        ClientConnection::new(self.config.clone(), name).map_err(explain)
    }
}

#[allow(deprecated, reason = "its successor, aws-lc, takes minutes to compile")]
pub(crate) fn cryptography() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn provider(settings: &mut Settings) -> Result<CryptoProvider> {
    let mut provider = cryptography();
    if let Some(setting) = settings.take(&["ssl.cipher.suites"]) {
        let names: Vec<_> = setting.value.split(',').map(str::trim).collect();
        provider.cipher_suites.retain(|suite| {
            suite.suite().as_str().is_some_and(|name| names.contains(&&*name.replace("TLS13_", "TLS_")))
        });
        if provider.cipher_suites.is_empty() {
            let example = "such as TLS_AES_256_GCM_SHA384; OpenSSL's lists are not supported";
            return Err(setting.blame(format_args!("expected a supported suite by its IANA name, {example}")));
        }
    }
    Ok(provider)
}

/// As in Java, `ssl.protocol` is the newest version to offer.
fn versions(settings: &mut Settings) -> Result<Vec<&'static SupportedProtocolVersion>> {
    let newest = settings.choice(&["ssl.protocol"], &["TLS", "SSL", "TLSv1.2", "TLSv1.3"])?;
    let enabled = settings.text(&["ssl.enabled.protocols"]);
    let is_wanted = |name| {
        enabled.as_ref().is_none_or(|list| list.split(',').any(|it| it.trim() == name))
            && (newest != Some("TLSv1.2") || name == "TLSv1.2")
    };
    let known = [("TLSv1.3", &rustls::version::TLS13), ("TLSv1.2", &rustls::version::TLS12)];
    let versions: Vec<_> = known.into_iter().filter(|it| is_wanted(it.0)).map(|it| it.1).collect();
    if versions.is_empty() {
        return Err(Error::settings("ssl.enabled.protocols: only TLSv1.2 and TLSv1.3 are supported"));
    }
    Ok(versions)
}

pub(crate) fn explain(error: rustls::Error) -> Error {
    let message = match error {
        rustls::Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        ) => "the broker's certificate is not trusted: name its authority in ssl.truststore.location or \
             ssl.ca.location"
            .into(),
        rustls::Error::InvalidCertificate(fault) => format!("the broker's certificate is not valid: {fault}"),
        rustls::Error::AlertReceived(alert) => {
            format!("the broker refused TLS with {alert:?}: does it want a client certificate, or another?")
        }
        rustls::Error::InvalidMessage(_) => "it does not speak TLS: is security.protocol right?".into(),
        error => format!("TLS failed: {error}"),
    };
    Error::new(ErrorKind::Tls, message)
}
