//! The client's side of SCRAM (RFC 5802). Kafka does not normalise names or passwords, so neither do we.

use std::num::NonZeroU32;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::rand::SystemRandom;
use ring::{digest, hmac, pbkdf2};

use super::Login;
use crate::{Error, Result};

/// Fewer would let a false broker guess the password cheaply, and many more would stall the thread.
/// Kafka's own range is 4,096 to 16,384.
const ITERATIONS: std::ops::RangeInclusive<u32> = 4096..=1_000_000;

fn attribute<'a>(message: &'a str, name: &str) -> Option<&'a str> {
    message.split(',').find_map(|part| part.strip_prefix(name))
}

pub(super) fn log_in(login: &mut Login, user: &str, password: &str, is_delegation_token: bool) -> Result<()> {
    let (mac, derivation) = match login.mechanism {
        "SCRAM-SHA-256" => (hmac::HMAC_SHA256, pbkdf2::PBKDF2_HMAC_SHA256),
        _ => (hmac::HMAC_SHA512, pbkdf2::PBKDF2_HMAC_SHA512),
    };
    let random = ring::rand::generate::<[u8; 24]>(&SystemRandom::new());
    let nonce = BASE64_STANDARD.encode(random.map_err(|_| Error::network("no random numbers"))?.expose());
    let extension = if is_delegation_token { ",tokenauth=true" } else { "" };
    let first = format!("n={},r={nonce}{extension}", user.replace('=', "=3D").replace(',', "=2C"));

    let challenge = login.exchange(&format!("n,,{first}"))?;
    let read = || {
        let joint_nonce = attribute(&challenge, "r=").filter(|it| it.starts_with(&nonce))?;
        let salt = BASE64_STANDARD.decode(attribute(&challenge, "s=")?).ok()?;
        let iterations = attribute(&challenge, "i=")?.parse().ok().filter(|it| ITERATIONS.contains(it))?;
        Some((joint_nonce, salt, NonZeroU32::new(iterations)?))
    };
    let (joint_nonce, salt, iterations) =
        read().ok_or_else(|| login.refusal("the broker's challenge is unsafe"))?;

    let mut salted = vec![0; mac.digest_algorithm().output_len()];
    pbkdf2::derive(derivation, iterations, &salt, password.as_bytes(), &mut salted);
    let key = |bytes: &[u8]| hmac::Key::new(mac, bytes);
    let [client_key, server_key] = [b"Client Key", b"Server Key"].map(|name| hmac::sign(&key(&salted), name));
    let last = format!("c=biws,r={joint_nonce}");
    let transcript = format!("{first},{challenge},{last}");
    let stored_key = digest::digest(mac.digest_algorithm(), client_key.as_ref());
    let signature = hmac::sign(&key(stored_key.as_ref()), transcript.as_bytes());
    let proof: Vec<u8> = client_key.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b).collect();

    let verdict = login.exchange(&format!("{last},p={}", BASE64_STANDARD.encode(proof)))?;
    let theirs = attribute(&verdict, "v=").and_then(|it| BASE64_STANDARD.decode(it).ok()).unwrap_or_default();
    hmac::verify(&key(server_key.as_ref()), transcript.as_bytes(), &theirs).map_err(|_| {
        login.refusal(attribute(&verdict, "e=").unwrap_or("the broker does not know the password"))
    })
}
