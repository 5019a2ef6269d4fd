//! What the commands share in showing loads.

use stickyrack_core::{Balance, Error, LoadScore, Options};

use crate::table::grouped;

/// The headings of [`cells`].
pub const BUSIEST: &str = "busiest";
pub const RATIO: &str = "/ yardstick";

/// Three digits at least, and no more than a whole number needs.
pub fn amount(load: f64) -> String {
    match load {
        100.0.. => grouped(load.round()),
        10.0.. => format!("{load:.1}"),
        _ => format!("{load:.2}"),
    }
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

/// The busiest member's load, and how many times the yardstick that is.
pub fn cells(score: Option<LoadScore>) -> [String; 2] {
    match score {
        Some(it) => [amount(it.busiest), format!("{:.2}", it.busiest / it.yardstick)],
        None => ["-".into(), "-".into()],
    }
}

/// For scoring, costs count under either balance.
pub fn parse_costs(text: &str) -> Result<Vec<(String, f64)>, Error> {
    Options::parse([("balance", Balance::Load.name()), ("costs", text)]).map(|it| it.costs)
}
