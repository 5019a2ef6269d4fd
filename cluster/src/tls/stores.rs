//! Certificates and keys, from PEM, PKCS#12 and JKS. A store's content tells its format.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use p12_keystore::{KeyStore, KeyStoreEntry, Pkcs12ImportPolicy};
use pkcs8::EncryptedPrivateKeyInfoRef;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::jks;
use crate::settings::{Setting, Settings};
use crate::{Error, Result};

type Certificates = Vec<CertificateDer<'static>>;
/// A chain, the client's own certificate first, and its key.
pub(super) type Identity = (Certificates, PrivateKeyDer<'static>);

const STORE_TYPES: [&str; 3] = ["JKS", "PKCS12", "PEM"];

/// The authorities that the settings name. `None` leaves it to the system's.
pub(crate) fn authorities(settings: &mut Settings) -> Result<Option<Certificates>> {
    settings.choice(&["ssl.truststore.type"], &STORE_TYPES)?;
    let password = settings.text(&["ssl.truststore.password"]);
    let mut found = Vec::new();
    if let Some(store) = settings.take(&["ssl.truststore.location"]) {
        let bytes = store.read()?;
        let certificates = match &bytes[..] {
            bytes if jks::is_jks(bytes) => jks::read(bytes, password.as_deref()).map(|it| it.trusted()),
            [0x30, ..] => pkcs12_trusted(&bytes, password.as_deref().unwrap_or_default()),
            _ => pem_certificates(&bytes),
        };
        found.push(some_certificates(&store, certificates)?);
    }
    if let Some(location) = settings.take(&["ssl.ca.location"]) {
        found.push(authorities_at(&location)?);
    }
    if let Some(text) = settings.take(&["ssl.truststore.certificates", "ssl.ca.pem"]) {
        found.push(certificates_in(&text)?);
    }
    Ok((!found.is_empty()).then(|| found.concat()))
}

/// librdkafka's kind of location: a PEM file, a folder of them, or `probe`.
pub(crate) fn authorities_at(location: &Setting) -> Result<Certificates> {
    if location.value == "probe" {
        return Ok(system_authorities());
    }
    let certificates = match fs::read_dir(&location.value) {
        Ok(folder) => Ok(folder.flatten().flat_map(|entry| certificates_of_file(&entry.path())).collect()),
        Err(_) => pem_certificates(&location.read()?),
    };
    some_certificates(location, certificates)
}

pub(crate) fn certificates_in(text: &Setting) -> Result<Certificates> {
    some_certificates(text, pem_certificates(text.value.as_bytes()))
}

fn certificates_of_file(path: &Path) -> Certificates {
    fs::read(path).ok().and_then(|bytes| pem_certificates(&bytes).ok()).unwrap_or_default()
}

#[cfg(not(target_os = "macos"))]
pub(crate) fn system_authorities() -> Certificates {
    rustls_native_certs::load_native_certs().certs
}

#[cfg(target_os = "macos")]
pub(crate) fn system_authorities() -> Certificates {
    certificates_of_file(Path::new(&std::env::var_os("SSL_CERT_FILE").unwrap_or("/etc/ssl/cert.pem".into())))
}

fn some_certificates(
    setting: &Setting,
    found: std::result::Result<Certificates, String>,
) -> Result<Certificates> {
    match found {
        Ok(certificates) if certificates.is_empty() => Err(setting.blame("it holds no certificate")),
        found => found.map_err(|fault| setting.blame(fault)),
    }
}

pub(super) fn identity(settings: &mut Settings) -> Result<Option<Identity>> {
    settings.choice(&["ssl.keystore.type"], &STORE_TYPES)?;
    let password = settings.text(&["ssl.keystore.password"]);
    let key_password = settings.text(&["ssl.key.password"]);
    let store = settings.take(&["ssl.keystore.location"]);
    let mut pem =
        |inline: &[&'static str], location| match (settings.take(inline), settings.take(&[location])) {
            (Some(text), _) => Ok(Some((text.value.clone().into_bytes(), text))),
            (None, Some(file)) => Ok(Some((file.read()?, file))),
            (None, None) => Ok::<_, Error>(None),
        };
    let chain = pem(&["ssl.keystore.certificate.chain", "ssl.certificate.pem"], "ssl.certificate.location")?;
    let key = pem(&["ssl.keystore.key", "ssl.key.pem"], "ssl.key.location")?;
    match (store, chain, key) {
        (None, None, None) => Ok(None),
        (Some(store), None, None) => {
            let identity = stored_identity(&store.read()?, password.as_deref(), key_password.as_deref());
            identity.map(Some).map_err(|fault| store.blame(fault))
        }
        (None, Some((chain, chain_setting)), Some((key, key_setting))) => Ok(Some((
            some_certificates(&chain_setting, pem_certificates(&chain))?,
            pem_key(&key, key_password.as_deref()).map_err(|fault| key_setting.blame(fault))?,
        ))),
        (Some(store), ..) => Err(store.blame("give either a store, or a certificate and a key")),
        (None, Some((_, chain)), None) => Err(chain.blame("the certificate has no key")),
        (None, None, Some((_, key))) => Err(key.blame("the key has no certificate")),
    }
}

fn stored_identity(
    bytes: &[u8],
    password: Option<&str>,
    key_password: Option<&str>,
) -> std::result::Result<Identity, String> {
    let (chain, key) = match bytes {
        _ if jks::is_jks(bytes) => jks::read(bytes, password)?.identity(key_password.or(password))?,
        [0x30, ..] => {
            let store = pkcs12(bytes, password.unwrap_or_default(), Pkcs12ImportPolicy::Strict)?;
            let (_, entry) = store.private_key_chain().ok_or("it holds no key with a certificate")?;
            let chain = entry.certs().iter().map(|it| it.as_der().to_vec().into()).collect();
            (chain, PrivateKeyDer::Pkcs8(entry.key().as_der().to_vec().into()))
        }
        _ => (pem_certificates(bytes)?, pem_key(bytes, key_password)?),
    };
    if chain.is_empty() { Err("the key has no certificate".into()) } else { Ok((chain, key)) }
}

fn pkcs12(bytes: &[u8], password: &str, policy: Pkcs12ImportPolicy) -> std::result::Result<KeyStore, String> {
    KeyStore::from_pkcs12(bytes, password, policy)
        .map_err(|error| format!("the password is wrong, or it is no PKCS#12 store ({error})"))
}

/// As in Java: the certificates that are marked as trusted, and each key's own.
fn pkcs12_trusted(bytes: &[u8], password: &str) -> std::result::Result<Certificates, String> {
    let store = pkcs12(bytes, password, Pkcs12ImportPolicy::Strict)?;
    let certificates = store.entries().filter_map(|(_, entry)| match entry {
        KeyStoreEntry::Certificate(certificate) => Some(certificate),
        KeyStoreEntry::PrivateKeyChain(entry) => entry.certs().first(),
        KeyStoreEntry::Secret(_) => None,
    });
    Ok(certificates.map(|it| it.as_der().to_vec().into()).collect())
}

/// Each block's label and text. PEM in a properties file has lost its line breaks, which no library allows.
fn pem_blocks(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("-----BEGIN ").skip(1).filter_map(|block| {
        let (label, rest) = block.split_once("-----")?;
        Some((label, rest.split_once("-----END ")?.0))
    })
}

fn pem_content(body: &str) -> std::result::Result<Vec<u8>, String> {
    BASE64_STANDARD
        .decode(String::from_iter(body.split_whitespace()))
        .map_err(|_| "its PEM is damaged".into())
}

fn pem_certificates(bytes: &[u8]) -> std::result::Result<Certificates, String> {
    let text = String::from_utf8_lossy(bytes);
    let blocks = pem_blocks(&text).filter(|(label, _)| *label == "CERTIFICATE");
    blocks.map(|(_, body)| Ok(pem_content(body)?.into())).collect()
}

fn pem_key(bytes: &[u8], password: Option<&str>) -> std::result::Result<PrivateKeyDer<'static>, String> {
    let text = String::from_utf8_lossy(bytes);
    let (label, body) =
        pem_blocks(&text).find(|(label, _)| label.ends_with("PRIVATE KEY")).ok_or("it holds no PEM key")?;
    if body.contains("DEK-Info") {
        return Err(
            "OpenSSL's old key encryption is not supported: convert it with `openssl pkcs8 -topk8`".into()
        );
    }
    let der = pem_content(body)?;
    match label {
        "RSA PRIVATE KEY" => Ok(PrivateKeyDer::Pkcs1(der.into())),
        "EC PRIVATE KEY" => Ok(PrivateKeyDer::Sec1(der.into())),
        "ENCRYPTED PRIVATE KEY" => {
            let password = password.ok_or("the key is encrypted, and ssl.key.password is not set")?;
            let sealed = EncryptedPrivateKeyInfoRef::try_from(&der[..]).ok();
            let key = sealed.and_then(|it| it.decrypt(password).ok()).ok_or(
                "ssl.key.password is wrong, or the key's encryption is not PBES2 (`openssl pkcs8 -topk8 -v2 aes256`)",
            )?;
            Ok(PrivateKeyDer::Pkcs8(key.as_bytes().to_vec().into()))
        }
        _ => Ok(PrivateKeyDer::Pkcs8(der.into())),
    }
}
