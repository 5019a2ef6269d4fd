//! Why a member joins. It tells its own log, the broker, the leader and the metrics.

macro_rules! causes {
    ($($name:ident = $code:literal, $label:literal, $reason:literal;)*) => {
        /// The numbers travel in userData and the labels are in users' dashboards, so neither changes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Cause {
            $($name = $code,)*
        }

        impl Cause {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn label(self) -> &'static str {
                match self {
                    $(Self::$name => $label,)*
                }
            }

            pub fn reason(self) -> &'static str {
                match self {
                    $(Self::$name => $reason,)*
                }
            }
        }
    };
}

causes! {
    Started = 1, "started", "the consumer has started";
    Followed = 2, "followed", "the group is rebalancing";
    RoundTwo = 3, "round_two", "it gave up partitions, so round two can hand them out";
    Subscription = 4, "subscription", "its topics have changed";
    Topic = 5, "topic", "a topic has changed";
    Application = 6, "application", "the application asked";
    Retiring = 7, "retiring", "it is retiring";
    Stalled = 8, "stalled", "its application had overrun the poll interval";
    SessionLapsed = 9, "session_lapsed", "its session had lapsed";
    Removed = 10, "removed", "it had been removed from the group";
    MissedGeneration = 11, "missed_generation", "it missed a generation";
    SyncFailed = 12, "sync_failed", "its SyncGroup failed";
    Returned = 13, "returned", "it has returned with other topics, another rack or another weight";
    Unread = 14, "unread", "partitions of its topics have no reader";
    Load = 15, "load", "the load has become uneven";
}

impl Cause {
    pub(crate) fn of_code(code: u8) -> Option<Self> {
        Self::ALL.iter().copied().find(|&cause| cause as u8 == code)
    }

    pub fn of_label(label: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|cause| cause.label() == label)
    }

    /// Whether the rebalance was another's doing.
    pub(crate) fn is_consequence(self) -> bool {
        matches!(self, Self::Followed | Self::RoundTwo)
    }

    /// Whether the member was outside the group.
    pub(crate) fn is_entry(self) -> bool {
        use Cause::*;
        matches!(self, Started | Stalled | SessionLapsed | Removed | MissedGeneration)
    }
}
