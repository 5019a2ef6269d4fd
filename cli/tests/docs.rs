//! The manual's `console` blocks print what they show, and the files that it quotes are real.

mod support;

use support::{read, run};

fn blocks<'a>(page: &'a str, opening: &str) -> Vec<&'a str> {
    let blocks: Vec<_> = page.split(opening).skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    assert!(!blocks.is_empty());
    blocks
}

#[test]
fn commands_print_what_the_manual_shows() {
    for page in ["docs/command.md", "docs/simulator.md"].map(read) {
        for block in blocks(&page, "```console\n$ stickyrack ") {
            let (args, shown) = block.split_once('\n').unwrap();
            assert_eq!(run(args, "").text(), shown, "stickyrack {args}");
        }
    }
}

#[test]
fn quoted_files_are_the_shipped_examples() {
    for (page, opening, example) in [
        ("docs/command.md", "```json\n", "examples/group.json"),
        ("docs/simulator.md", "```json\n", "examples/simulations/gc-pauses.json"),
        ("docs/c.md", "```c\n", "examples/c/assign.c"),
    ] {
        assert_eq!(blocks(&read(page), opening), [read(example)]);
    }
}
