//! `--command-config`: Java's properties, or kcat's lines, in which a backslash is an ordinary character.

use std::error::Error;
use std::path::Path;

use encoding_rs::{UTF_8, WINDOWS_1252};
use java_properties::PropertiesIter;
use stickyrack_cluster::Connector;

/// A file with a key that starts like one of these is kcat's: Java has none of them.
const LIBRDKAFKA_KEYS: [&str; 10] = [
    "metadata.broker.list",
    "sasl.mechanisms",
    "sasl.username",
    "sasl.password",
    "sasl.oauthbearer.method",
    "ssl.ca.",
    "ssl.certificate.",
    "ssl.key.location",
    "enable.ssl.",
    "enable.sasl.",
];

pub fn connector(file: Option<&Path>, bootstrap: Option<&str>) -> Result<Connector, Box<dyn Error>> {
    let mut settings = vec![("client.id".to_owned(), "stickyrack-describe".to_owned())];
    if let Some(file) = file {
        settings.extend(read(file).map_err(|fault| format!("{}: {fault}", file.display()))?);
    }
    settings.extend(bootstrap.map(|servers| ("bootstrap.servers".into(), servers.into())));
    Ok(Connector::new(settings.iter().map(|(key, value)| (&**key, &**value)), None)?)
}

/// No error quotes a line, which may hold a secret.
fn read(file: &Path) -> Result<Vec<(String, String)>, String> {
    let bytes = std::fs::read(file).map_err(|error| error.to_string())?;
    let text = match UTF_8.decode(&bytes) {
        (text, _, false) => text,
        _ => WINDOWS_1252.decode(&bytes).0,
    };
    let lines =
        || text.lines().map(str::trim).enumerate().filter(|(_, it)| !it.is_empty() && !it.starts_with('#'));
    let starts = |key: &str| lines().any(|(_, line)| line.starts_with(key));
    if LIBRDKAFKA_KEYS.into_iter().any(starts) && !starts("sasl.jaas.config") {
        let pair = |(index, line): (usize, &str)| match line.split_once('=') {
            Some((key, value)) => Ok((key.trim().to_owned(), value.trim().to_owned())),
            None => Err(format!("line {}: expected key=value", index + 1)),
        };
        return lines().map(pair).collect();
    }
    let mut settings = Vec::new();
    // The parser drops a last line that ends in a backslash, unless a newline follows.
    let read = PropertiesIter::new_with_encoding(format!("{text}\n").as_bytes(), UTF_8)
        .read_into(|key, value| settings.push((key, value.trim().to_owned())));
    read.map_err(|error| format!("line {}: not a Java property", error.line_number().unwrap_or(0)))?;
    Ok(settings)
}
