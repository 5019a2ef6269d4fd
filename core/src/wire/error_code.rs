//! The error codes of Kafka's protocol that the coordinator gives or the member acts on.

use serde::{Deserialize, Serialize};

macro_rules! error_codes {
    ($($variant:ident = $code:literal $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[non_exhaustive]
        #[repr(i16)]
        pub enum ErrorCode {
            $($variant = $code,)*
        }

        impl ErrorCode {
            /// A code that is not listed is `UnknownServerError`.
            pub fn of(code: i16) -> Self {
                match code {
                    $($code => Self::$variant,)*
                    _ => Self::UnknownServerError,
                }
            }

            /// The name in Kafka's protocol guide, or the number if it is not listed.
            pub fn label(code: i16) -> String {
                match code {
                    $($code => $name.into(),)*
                    _ => format!("error {code}"),
                }
            }
        }
    };
}

// A snapshot stores the position in this list: add at the end.
error_codes! {
    UnknownServerError = -1 "UNKNOWN_SERVER_ERROR",
    None = 0 "NONE",
    CoordinatorNotAvailable = 15 "COORDINATOR_NOT_AVAILABLE",
    IllegalGeneration = 22 "ILLEGAL_GENERATION",
    InconsistentGroupProtocol = 23 "INCONSISTENT_GROUP_PROTOCOL",
    UnknownMemberId = 25 "UNKNOWN_MEMBER_ID",
    InvalidSessionTimeout = 26 "INVALID_SESSION_TIMEOUT",
    RebalanceInProgress = 27 "REBALANCE_IN_PROGRESS",
    NonEmptyGroup = 68 "NON_EMPTY_GROUP",
    GroupIdNotFound = 69 "GROUP_ID_NOT_FOUND",
    MemberIdRequired = 79 "MEMBER_ID_REQUIRED",
    GroupMaxSizeReached = 81 "GROUP_MAX_SIZE_REACHED",
    FencedInstanceId = 82 "FENCED_INSTANCE_ID",
    UnknownTopicOrPartition = 3 "UNKNOWN_TOPIC_OR_PARTITION",
    RequestTimedOut = 7 "REQUEST_TIMED_OUT",
    OffsetMetadataTooLarge = 12 "OFFSET_METADATA_TOO_LARGE",
    CoordinatorLoadInProgress = 14 "COORDINATOR_LOAD_IN_PROGRESS",
    NotCoordinator = 16 "NOT_COORDINATOR",
    InvalidTopic = 17 "INVALID_TOPIC_EXCEPTION",
    InvalidGroupId = 24 "INVALID_GROUP_ID",
    InvalidCommitOffsetSize = 28 "INVALID_COMMIT_OFFSET_SIZE",
    TopicAuthorizationFailed = 29 "TOPIC_AUTHORIZATION_FAILED",
    GroupAuthorizationFailed = 30 "GROUP_AUTHORIZATION_FAILED",
    ClusterAuthorizationFailed = 31 "CLUSTER_AUTHORIZATION_FAILED",
    UnsupportedSaslMechanism = 33 "UNSUPPORTED_SASL_MECHANISM",
    UnsupportedVersion = 35 "UNSUPPORTED_VERSION",
    SaslAuthenticationFailed = 58 "SASL_AUTHENTICATION_FAILED",
    UnstableOffsetCommit = 88 "UNSTABLE_OFFSET_COMMIT",
    UnknownTopicId = 100 "UNKNOWN_TOPIC_ID",
}

impl ErrorCode {
    /// The number on the wire.
    pub fn code(self) -> i16 {
        self as i16
    }
}
