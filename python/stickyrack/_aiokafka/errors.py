"""Kafka's error codes, and aiokafka's exceptions for them."""

from aiokafka import errors

OFFSET_OUT_OF_RANGE = 1
UNKNOWN_TOPIC_OR_PARTITION = 3
TOPIC_AUTHORIZATION_FAILED = 29
UNSUPPORTED_VERSION = 35
FENCED_INSTANCE_ID = 82
UNSTABLE_OFFSET_COMMIT = 88
# With an unknown or inconsistent topic id.
TOPIC_MAY_BE_GONE = (OFFSET_OUT_OF_RANGE, UNKNOWN_TOPIC_OR_PARTITION, 100, 103)
# An unsupported mechanism, and a failed login.
_LOGIN_REFUSED = (33, 58)
# An illegal generation, an unknown member, and a rebalance in progress.
_GROUP_HAS_MOVED_ON = (22, 25, 27)


class RefusedError(Exception):
    """The broker's answer is this error code and nothing else."""

    def __init__(self, code: int) -> None:
        super().__init__(label(code))
        self.code = code


def refusal_in(error: Exception) -> int | None:
    """The broker's code, if the request failed because a broker refused it."""
    if isinstance(error, RefusedError):
        return error.code
    is_login = isinstance(error, errors.BrokerResponseError) and error.errno in _LOGIN_REFUSED
    return getattr(error, "errno", None) if is_login else None


def label(code: int) -> str:
    kind = errors.for_code(code)
    return str(kind.message) if kind.errno == code else f"error {code}"


def may_pass(code: int) -> bool:
    return code == UNSTABLE_OFFSET_COMMIT or bool(errors.for_code(code).retriable)


def client_error(code: int, message: str) -> Exception:
    """aiokafka has no class for some codes: in 0.14, for fencing."""
    kind = errors.for_code(code)
    error: Exception = kind(message) if kind.errno == code else errors.KafkaError(message)
    return error


def commit_error(code: int) -> Exception:
    message = f"the commit failed with {label(code)}"
    error: Exception = errors.CommitFailedError(message)
    return error if code in _GROUP_HAS_MOVED_ON else client_error(code, message)
