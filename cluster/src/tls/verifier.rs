//! Judging a broker's certificate. Beyond the web's rules, it accepts two things that Java and OpenSSL do,
//! and that private clusters rely on: a certificate that is itself trusted, and a host named only as the CN.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

#[derive(Debug)]
pub(super) struct Verifier {
    /// `None` if the settings turn verification off.
    trusted: Option<Vec<CertificateDer<'static>>>,
    roots: RootCertStore,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(
        trusted: Option<Vec<CertificateDer<'static>>>,
        checks_name: bool,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> crate::Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().flatten().cloned());
        if trusted.is_some() && roots.is_empty() {
            let message = "no usable certificate authority: set ssl.truststore.location or ssl.ca.location";
            return Err(crate::Error::settings(message));
        }
        Ok(Self { trusted, roots, checks_name, algorithms })
    }
}

fn parse<'a>(certificate: &'a CertificateDer) -> Result<X509Certificate<'a>, CertificateError> {
    X509Certificate::from_der(certificate).map(|it| it.1).map_err(|_| CertificateError::BadEncoding)
}

fn check_dates(certificate: &X509Certificate, now: UnixTime) -> Result<(), CertificateError> {
    match now.as_secs() as i64 {
        now if now < certificate.validity().not_before.timestamp() => Err(CertificateError::NotValidYet),
        now if now > certificate.validity().not_after.timestamp() => Err(CertificateError::Expired),
        _ => Ok(()),
    }
}

/// The CN counts only for a host name, and only if the certificate lists none.
fn has_common_name(certificate: &X509Certificate, server: &ServerName) -> bool {
    let (ServerName::DnsName(host), Ok(listed)) = (server, certificate.subject_alternative_name()) else {
        return false;
    };
    if listed.is_some_and(|it| it.value.general_names.iter().any(|it| matches!(it, GeneralName::DNSName(_))))
    {
        return false;
    }
    let name = certificate.subject().iter_common_name().last().and_then(|it| it.as_str().ok());
    name.is_some_and(|name| match (name.strip_prefix("*."), host.as_ref().split_once('.')) {
        (Some(domain), Some((_, parent))) => domain.contains('.') && domain.eq_ignore_ascii_case(parent),
        _ => name.eq_ignore_ascii_case(host.as_ref()),
    })
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        server: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let (parsed, fields) = (ParsedCertificate::try_from(certificate)?, parse(certificate)?);
        if trusted.iter().any(|it| it[..] == certificate[..]) {
            check_dates(&fields, now)?;
        } else if fields.subject() == fields.issuer() && intermediates.is_empty() && fields.is_ca() {
            return Err(CertificateError::UnknownIssuer.into());
        } else {
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, algorithms)?;
        }
        if self.checks_name && !has_common_name(&fields, server) {
            verify_server_name(&parsed, server)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
