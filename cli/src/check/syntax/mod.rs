//! A file's keys and values, whatever they mean. Its name says which syntax it has.

mod yaml;

use std::path::Path;

use encoding_rs::UTF_8;
use java_properties::{LineContent, PropertiesIter};

#[derive(Clone)]
pub struct Entry {
    /// An environment variable's is in lower case, with dots for underscores, as frameworks read it.
    pub key: String,
    pub value: String,
    pub line: usize,
    pub is_variable: bool,
}

pub type Document = Vec<Entry>;

/// It never quotes the file, which may hold secrets.
pub struct Problem {
    pub line: Option<usize>,
    pub text: String,
}

impl Problem {
    pub fn at(line: usize, text: impl Into<String>) -> Self {
        Self { line: Some(line), text: text.into() }
    }
}

pub fn read(path: &Path) -> Result<Vec<Document>, Problem> {
    let bytes = std::fs::read(path).map_err(|error| Problem { line: None, text: error.to_string() })?;
    let text = UTF_8.decode(&bytes).0;
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    match name.rsplit('.').next() {
        Some("yml" | "yaml") => yaml::read(&text),
        Some("env") => variables(&text),
        _ if name.starts_with(".env") => variables(&text),
        _ => properties(&text),
    }
}

fn properties(text: &str) -> Result<Vec<Document>, Problem> {
    // The parser drops a last line that ends in a backslash, unless a newline follows.
    let text = format!("{text}\n");
    let (mut documents, mut entries) = (Vec::new(), Vec::new());
    for parsed in PropertiesIter::new_with_encoding(text.as_bytes(), UTF_8) {
        let parsed =
            parsed.map_err(|error| Problem { line: error.line_number(), text: error.to_string() })?;
        let line = parsed.line_number();
        match parsed.content() {
            LineContent::Comment(comment) if comment.trim_end() == "---" => {
                documents.push(std::mem::take(&mut entries));
            }
            LineContent::KVPair(key, value)
                if value.is_empty() && ["spring", "kafka", "mp"].contains(&&key[..]) =>
            {
                return Err(Problem::at(line, "this looks like YAML, which needs a name that ends in .yml"));
            }
            LineContent::KVPair(key, value) => {
                entries.push(Entry {
                    key: key.clone(),
                    value: value.trim().into(),
                    line,
                    is_variable: false,
                });
            }
            LineContent::Comment(_) => {}
        }
    }
    documents.push(entries);
    Ok(documents)
}

fn variables(text: &str) -> Result<Vec<Document>, Problem> {
    let (mut entries, mut lines) = (Vec::new(), (1..).zip(text.lines()));
    while let Some((line, first)) = lines.next() {
        let mut statement = first.to_owned();
        let words = loop {
            match shlex::split(&statement) {
                Some(words) => break words.join(" "),
                None => statement += lines.next().ok_or(Problem::at(line, "a quote is not closed"))?.1,
            }
        };
        match words.strip_prefix("export ").unwrap_or(&words).split_once('=') {
            Some((name, value)) => {
                let key = name.trim().to_lowercase().replace('_', ".");
                entries.push(Entry { key, value: value.trim().into(), line, is_variable: true });
            }
            // A name alone passes the variable on from outside.
            None if !words.contains([' ', ':']) => {}
            None => return Err(Problem::at(line, "expected NAME=value")),
        }
    }
    Ok(vec![entries])
}
