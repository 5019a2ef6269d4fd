//! Which entries hold under which profiles: Spring Boot's documents, and Quarkus's `%prod.` prefix.

use std::collections::BTreeSet;

use crate::check::spelling::squash;
use crate::check::syntax::{Document, Entry, Problem};

const CONDITIONS: [&str; 3] =
    ["springconfigactivateonprofile", "springconfigactivateoncloudplatform", "springprofiles"];

/// A key's profiles, if it has any, and the rest of it.
pub fn split_prefix(key: &str) -> (Option<&str>, &str) {
    // In a variable's name the percent sign is an underscore.
    let prefixed = key.strip_prefix(['%', '.']).and_then(|rest| rest.split_once('.'));
    prefixed.map_or((None, key), |(profiles, rest)| (Some(profiles), rest))
}

fn conditions(document: &Document) -> impl Iterator<Item = &Entry> + Clone {
    document.iter().filter(|entry| CONDITIONS.contains(&&squash(&entry.key)[..]))
}

fn names(expression: &str) -> impl Iterator<Item = &str> {
    expression.split([',', '|', '&', '!', ' ']).filter(|name| !name.is_empty())
}

fn holds(expression: &str, active: &[String]) -> bool {
    let is_met =
        |term: &str| names(term).any(|name| active.iter().any(|it| it == name)) != term.contains('!');
    expression.split([',', '|']).any(|terms| terms.split('&').all(is_met))
}

/// The sets of profiles to check: those that the user chose, or else none, and each that the file names.
pub fn choices(documents: &[Document], chosen: &[String]) -> Result<Vec<Vec<String>>, Problem> {
    let conditions = || documents.iter().flat_map(conditions);
    if let Some(entry) = conditions().find(|entry| entry.value.contains('(')) {
        return Err(Problem::at(entry.line, "a profile expression with parentheses is not understood"));
    }
    if !chosen.is_empty() {
        return Ok(vec![chosen.to_vec()]);
    }
    let prefixes = documents.iter().flatten().filter_map(|entry| split_prefix(&entry.key).0);
    let expressions = conditions().map(|entry| &entry.value[..]).chain(prefixes);
    let wanted = |terms: &str| {
        let required = terms.split('&').filter(|term| !term.contains('!'));
        required.flat_map(names).map(String::from).collect()
    };
    let alternatives = || expressions.clone().flat_map(|expression| expression.split([',', '|']));
    let excluded = alternatives().flat_map(|terms| terms.split('&')).filter(|term| term.contains('!'));
    let sets = alternatives().map(wanted).chain(excluded.flat_map(names).map(|name| vec![name.into()]));
    Ok(Vec::from_iter(BTreeSet::from_iter(sets.chain([Vec::new()]))))
}

/// The entries that hold, weakest first.
pub fn select<'a>(documents: &'a [Document], active: &[String]) -> Vec<&'a Entry> {
    let is_active = |document: &&Document| conditions(document).all(|entry| holds(&entry.value, active));
    let mut entries: Vec<_> = documents.iter().filter(is_active).flatten().collect();
    entries.retain(|entry| split_prefix(&entry.key).0.is_none_or(|profiles| holds(profiles, active)));
    entries.sort_by_key(|entry| split_prefix(&entry.key).0.is_some());
    entries
}
