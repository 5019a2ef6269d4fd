//! Any text as a commit's metadata is ignored, or makes the workers skip just what it lists, and pass that on.
//!
//! The first eight bytes are the committed offset.

#![no_main]

use libfuzzer_sys::fuzz_target;
use stickyrack_core::workers::{Books, Record, Settings, metadata};

fuzz_target!(|input: &[u8]| {
    let Some((committed, text)) = input.split_first_chunk() else { return };
    let (committed, text) = (i64::from_be_bytes(*committed), String::from_utf8_lossy(text));
    let finished = metadata::read(committed, &text).unwrap_or_default();
    let mut books = Books::new(Settings::parse([]).unwrap());
    books.hold("t", 0, committed, &text);

    let offsets = committed.max(0)..committed.max(0).saturating_add(64);
    let records = Vec::from_iter(offsets.map(|offset| Record { offset, key_hash: 0, bytes: 0 }));
    let mut ids = Vec::new();
    books.add(0, ("t", 0), &records, &mut ids).unwrap();
    for (record, id) in records.iter().zip(ids) {
        assert_eq!(id.is_none(), finished.iter().any(|range| range.contains(&record.offset)));
    }
    books.shorten_metadata(usize::MAX);
    if let Some((offset, passed_on)) = books.commit("t", 0) {
        assert_eq!(offset, committed.max(0));
        assert_eq!(metadata::read(offset, passed_on).unwrap_or_default(), finished);
    }
});
