//! Java's own store format, in which SHA-1 both seals the file and masks each key.

use pkcs8::der::asn1::{AnyRef, OctetStringRef};
use pkcs8::der::{Decode, Reader};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA1_OUTPUT_LEN, digest};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::stores::Identity;

const MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
/// The format hashes these words between the password and the content.
const SEAL_WORDS: &[u8] = b"Mighty Aphrodite";
const KEY_ENTRY: usize = 1;
const CERTIFICATE_ENTRY: usize = 2;

pub(super) struct Store<'a>(Vec<Entry<'a>>);

struct Entry<'a> {
    masked_key: Option<&'a [u8]>,
    chain: Vec<CertificateDer<'static>>,
}

pub(super) fn is_jks(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC)
}

fn hash(password: &str, parts: &[&[u8]]) -> Vec<u8> {
    let mut input: Vec<u8> = password.encode_utf16().flat_map(u16::to_be_bytes).collect();
    input.extend(parts.concat());
    digest(&SHA1_FOR_LEGACY_USE_ONLY, &input).as_ref().to_vec()
}

/// As in Java, without a password the seal is not checked.
pub(super) fn read<'a>(bytes: &'a [u8], password: Option<&str>) -> Result<Store<'a>, String> {
    let (content, seal) = bytes.split_at(bytes.len().saturating_sub(SHA1_OUTPUT_LEN));
    if password.is_some_and(|password| hash(password, &[SEAL_WORDS, content]) != seal) {
        return Err("the password is wrong, or the JKS store is damaged".into());
    }
    entries(&mut Cursor(content)).map(Store).ok_or_else(|| "the JKS store is damaged".into())
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.0.split_off(..width)?.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    /// Bytes behind a length of this width.
    fn field(&mut self, width: usize) -> Option<&'a [u8]> {
        let length = self.number(width)?;
        self.0.split_off(..length)
    }
}

fn entries<'a>(cursor: &mut Cursor<'a>) -> Option<Vec<Entry<'a>>> {
    let (_magic, version, count) = (cursor.number(4)?, cursor.number(4)?, cursor.number(4)?);
    let entry = |_| {
        let (kind, _alias, _created) = (cursor.number(4)?, cursor.field(2)?, cursor.0.split_off(..8)?);
        let (masked_key, length) = match kind {
            KEY_ENTRY => (Some(cursor.field(4)?), cursor.number(4)?),
            CERTIFICATE_ENTRY => (None, 1),
            _ => return None,
        };
        let certificate = |_| {
            let _type = if version > 1 { cursor.field(2)? } else { &[] };
            Some(cursor.field(4)?.to_vec().into())
        };
        Some(Entry { masked_key, chain: (0..length).map(certificate).collect::<Option<_>>()? })
    };
    (0..count).map(entry).collect()
}

impl Store<'_> {
    pub fn trusted(self) -> Vec<CertificateDer<'static>> {
        self.0.into_iter().filter_map(|entry| entry.chain.into_iter().next()).collect()
    }

    pub fn identity(self, password: Option<&str>) -> Result<Identity, String> {
        let mut keys = self.0.into_iter().filter_map(|entry| Some((entry.masked_key?, entry.chain)));
        let (masked, chain) = keys.next().ok_or("it holds no key")?;
        let key = unmask(masked, password.unwrap_or_default()).ok_or("ssl.key.password is wrong")?;
        Ok((chain, PrivateKeyDer::Pkcs8(key.into())))
    }
}

/// `masked` is an EncryptedPrivateKeyInfo, whose data are a salt, the masked key and a check.
fn unmask(masked: &[u8], password: &str) -> Option<Vec<u8>> {
    let data = AnyRef::from_der(masked).ok()?.sequence(|fields| {
        let _algorithm: AnyRef = fields.decode()?;
        fields.decode::<&OctetStringRef>()
    });
    let (salt, rest) = data.ok()?.as_bytes().split_at_checked(SHA1_OUTPUT_LEN)?;
    let (key, check) = rest.split_at_checked(rest.len().checked_sub(SHA1_OUTPUT_LEN)?)?;
    let mask = std::iter::successors(Some(hash(password, &[salt])), |last| Some(hash(password, &[last])));
    let key: Vec<u8> = key.iter().zip(mask.flatten()).map(|(byte, mask)| byte ^ mask).collect();
    (hash(password, &[&key]) == check).then_some(key)
}
