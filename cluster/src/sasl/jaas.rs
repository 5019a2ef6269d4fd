//! `sasl.jaas.config`: a login module, a flag, options and a semicolon.

use std::collections::BTreeMap;

use crate::Result;
use crate::settings::Setting;

#[derive(Default)]
pub(super) struct Jaas(BTreeMap<String, String>);

#[derive(PartialEq)]
enum Lexeme {
    Text(String),
    Equals,
    End,
}

fn lexemes(text: &str) -> Option<Vec<Lexeme>> {
    let (mut found, mut chars) = (Vec::new(), text.chars().peekable());
    while let Some(first) = chars.next() {
        let mut text = String::new();
        match first {
            '=' => found.push(Lexeme::Equals),
            ';' => found.push(Lexeme::End),
            '"' | '\'' => loop {
                match chars.next()? {
                    c if c == first => break found.push(Lexeme::Text(text)),
                    '\\' => text.push(match chars.next()? {
                        'n' => '\n',
                        'r' => '\r',
                        't' => '\t',
                        c => c,
                    }),
                    c => text.push(c),
                }
            },
            _ if first.is_whitespace() => {}
            _ => {
                text.push(first);
                text.extend(std::iter::from_fn(|| {
                    chars.next_if(|&c| !c.is_whitespace() && !"=;\"'".contains(c))
                }));
                found.push(Lexeme::Text(text));
            }
        }
    }
    Some(found)
}

impl Jaas {
    /// No error quotes the options, which hold the secrets.
    pub fn parse(setting: &Setting, mechanism: &str) -> Result<Self> {
        use Lexeme::{End, Equals, Text};
        let malformed = || setting.blame(r#"expected MODULE required name="value" ... ;"#);
        let lexemes = lexemes(&setting.value).ok_or_else(malformed)?;
        let [Text(module), Text(_flag), options @ .., End] = &lexemes[..] else { return Err(malformed()) };
        // Kafka's modules only hand their options over, so any of them serves any mechanism.
        let known = ["PlainLoginModule", "ScramLoginModule", "OAuthBearerLoginModule"];
        let class = module.rsplit('.').next().unwrap_or_default();
        if !class.ends_with("LoginModule") {
            return Err(malformed());
        }
        if !known.contains(&class) {
            return Err(setting.blame(format_args!("{class} is not supported for {mechanism}")));
        }
        let options = options.chunks(3).map(|option| match option {
            [Text(name), Equals, Text(value)] => Ok((name.clone(), value.clone())),
            _ => Err(malformed()),
        });
        options.collect::<Result<_>>().map(Self)
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned()
    }

    /// The options whose names start with `prefix`, without it.
    pub fn under(&self, prefix: &str) -> impl Iterator<Item = (String, String)> {
        self.0
            .iter()
            .filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?.into(), value.clone())))
    }
}
