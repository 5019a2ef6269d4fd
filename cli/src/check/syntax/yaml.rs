//! YAML, flattened as Spring Boot and Quarkus do it. A list becomes its items, with commas between.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Parser, StrInput};

use super::{Document, Entry, Problem};

const MOST_DEPTH: usize = 50;
/// Aliases can multiply a short file without bound.
const MOST_BYTES: usize = 50_000_000;

pub fn read(text: &str) -> Result<Vec<Document>, Problem> {
    let mut reader = Reader { parser: Parser::new_from_str(text), anchors: HashMap::new(), bytes: 0 };
    let mut documents = Vec::new();
    loop {
        match reader.next()?.0 {
            Event::StreamEnd => return Ok(documents),
            Event::DocumentStart(_) => documents.extend(reader.node(0)?),
            _ => {}
        }
    }
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Vec<Entry>>,
    bytes: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, usize), Problem> {
        match self.parser.next() {
            Some(Ok((event, span))) => Ok((event, span.start.line())),
            Some(Err(error)) => Err(Problem::at(error.marker().line(), error.info())),
            None => Ok((Event::StreamEnd, 0)),
        }
    }

    /// The next node's entries, with keys relative to it. `None` at the end of a list or a mapping.
    fn node(&mut self, depth: usize) -> Result<Option<Vec<Entry>>, Problem> {
        let (event, line) = self.next()?;
        if depth > MOST_DEPTH {
            return Err(Problem::at(line, format!("nested deeper than {MOST_DEPTH} levels")));
        }
        let scalar = |value: String| vec![Entry { key: String::new(), value, line, is_variable: false }];
        let (anchor, entries) = match event {
            Event::Scalar(text, _, anchor, _) if ["~", "null"].contains(&&*text) => {
                (anchor, scalar(String::new()))
            }
            Event::Scalar(text, _, anchor, _) => (anchor, scalar(text.trim().into())),
            Event::Alias(anchor) => (0, self.anchors.get(&anchor).cloned().unwrap_or_default()),
            Event::SequenceStart(anchor, _) => {
                let mut items = Vec::new();
                while let Some(item) = self.node(depth + 1)? {
                    items.extend(item);
                }
                let values: Vec<_> =
                    items.extract_if(.., |it| it.key.is_empty()).map(|it| it.value).collect();
                (anchor, if items.is_empty() { scalar(values.join(",")) } else { items })
            }
            Event::MappingStart(anchor, _) => (anchor, self.mapping(depth + 1)?),
            _ => return Ok(None),
        };
        self.bytes +=
            entries.iter().map(|it| size_of::<Entry>() + it.key.len() + it.value.len()).sum::<usize>();
        if self.bytes > MOST_BYTES {
            return Err(Problem::at(line, "it expands to more than 50 MB"));
        }
        if anchor != 0 {
            self.anchors.insert(anchor, entries.clone());
        }
        Ok(Some(entries))
    }

    fn mapping(&mut self, depth: usize) -> Result<Vec<Entry>, Problem> {
        let (mut entries, mut merged, mut names) = (Vec::new(), Vec::new(), HashSet::new());
        while let Some(name) = self.node(depth)? {
            let Some(Entry { value: name, line, .. }) = name.into_iter().next() else { continue };
            let value = self.node(depth)?.unwrap_or_default();
            if name == "<<" {
                merged.extend(value);
                continue;
            }
            if !names.insert(name.clone()) {
                return Err(Problem::at(
                    line,
                    format!("{name:?} is there twice, which the framework refuses"),
                ));
            }
            entries.extend(value.into_iter().map(|entry| match entry.key.chars().next() {
                None => Entry { key: name.clone(), line, ..entry },
                Some('[') => Entry { key: format!("{name}{}", entry.key), ..entry },
                Some(_) => Entry { key: format!("{name}.{}", entry.key), ..entry },
            }));
        }
        // A mapping's own key replaces all that a merge has under it.
        merged.retain(|it: &Entry| !names.contains(it.key.split(['.', '[']).next().unwrap_or_default()));
        merged.extend(entries);
        Ok(merged)
    }
}
