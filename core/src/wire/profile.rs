//! What a subscription tells an observer about its member.

use super::{Subscription, UserData};
use crate::{Balance, Cause, Locality, Spread};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    pub topics: Vec<String>,
    pub rack: Option<String>,
    pub host: Option<String>,
    pub weight: Option<u32>,
    /// What it would use as leader. Only a stickyrack member says.
    pub options: Option<(Locality, Spread)>,
    pub balance: Balance,
    /// Why it took part in the last rebalance, unless that was only because another member asked.
    pub cause: Option<Cause>,
}

impl Profile {
    pub fn read(subscription: &[u8]) -> Option<Self> {
        let Subscription { topics, user_data, rack, .. } = Subscription::read(subscription, &[])?;
        let mut scratch = Vec::new();
        let data = user_data.and_then(UserData::read).unwrap_or_default().unfolded(&mut scratch);
        let named = |name: Option<&str>| name.filter(|it| !it.is_empty()).map(str::to_owned);
        Some(Self {
            topics: topics.iter().map(|name| String::from_utf8_lossy(name).into()).collect(),
            rack: named(rack),
            host: named(data.host),
            weight: data.weight,
            options: data.settings.map(|it| it.options()),
            balance: if data.settings.is_some_and(|it| it.is_by_load()) {
                Balance::Load
            } else {
                Balance::Count
            },
            cause: data.cause.filter(|it| !it.is_consequence()).or(data.first_cause),
        })
    }
}
