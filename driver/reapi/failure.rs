//! What can go wrong with a server, in words for the user.

use std::error::Error;
use std::time::Duration;

use bazel_remote_apis::google::{protobuf, rpc};
use prost::Message;
use tonic::{Code, Status};

pub type Result<T> = std::result::Result<T, Failure>;

const LONGEST_CAUSE: usize = 300;

/// Shorter parts of a header's value are no secret, and would blot out plain words.
const SHORTEST_SECRET: usize = 4;

const CHECK_SERVER: &str = "check FATCC_REMOTE, and that the server runs";

#[derive(Clone, Debug)]
pub struct Failure {
    pub fault: Fault,
    pub cause: String,
    pub advice: &'static str,
    pub(super) code: Code,
    /// Set if another try may succeed: the least wait ahead of it.
    pub(super) retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The server is down, or too slow to be of use.
    Unreachable,
    /// It answers, but cannot do this kind of work now.
    Unable,
    /// It is short of room or time, which passes by itself as a rule.
    Busy,
    /// A setting is wrong, so every call fails without delay.
    Refused,
    /// One answer is wrong. The next may well be right.
    Damaged,
}

/// `google.rpc.RetryInfo`, which the bindings lack.
#[derive(Message)]
struct RetryInfo {
    #[prost(message, optional, tag = "1")]
    retry_delay: Option<protobuf::Duration>,
}

impl Failure {
    fn new(fault: Fault, cause: impl Into<String>, advice: &'static str) -> Self {
        Self { fault, cause: cause.into(), advice, code: Code::Unknown, retry_after: None }
    }

    pub fn unable(cause: impl Into<String>, advice: &'static str) -> Self {
        Self::new(Fault::Unable, cause, advice)
    }

    pub fn refused(cause: impl Into<String>, advice: &'static str) -> Self {
        Self::new(Fault::Refused, cause, advice)
    }

    pub fn damaged(cause: impl Into<String>) -> Self {
        Self::new(Fault::Damaged, cause, "have the server's storage checked")
    }

    pub(super) fn silent(waited: Duration) -> Self {
        let cause = format!("it gave no answer in {} s", waited.as_secs());
        Self::new(Fault::Unreachable, cause, CHECK_SERVER)
    }

    pub fn slow(took: Duration) -> Self {
        let cause = format!("it is slow, and took {:.1} s for one small entry", took.as_secs_f32());
        Self::new(Fault::Unreachable, cause, "check the network and the server's load")
    }

    /// Checks a status inside a message. An absent one means success.
    pub(super) fn check(status: Option<rpc::Status>) -> Result<()> {
        match status.filter(|status| status.code != 0) {
            Some(status) => {
                Err(Self::of_code(status.code.into(), &status.message, &status.details))
            }
            None => Ok(()),
        }
    }

    fn of_code(code: Code, message: &str, details: &[protobuf::Any]) -> Self {
        let (fault, what, advice) = match code {
            Code::Unauthenticated | Code::PermissionDenied => (
                Fault::Refused,
                "it denied access",
                "check FATCC_REMOTE_HEADERS, FATCC_REMOTE_CERT and FATCC_REMOTE_MODE",
            ),
            Code::ResourceExhausted => {
                (Fault::Busy, "it is busy or full", "if that lasts, check its load and its room")
            }
            Code::InvalidArgument | Code::FailedPrecondition | Code::NotFound => (
                Fault::Unable,
                "it rejected a request",
                "check FATCC_REMOTE_INSTANCE and FATCC_REMOTE_PLATFORM",
            ),
            Code::OutOfRange => {
                (Fault::Unable, "it takes no request this large", "raise its limit")
            }
            Code::Unimplemented => {
                (Fault::Unable, "it lacks a service", "check FATCC_REMOTE and FATCC_REMOTE_MODE")
            }
            Code::Unavailable | Code::DeadlineExceeded => {
                (Fault::Unreachable, "it is unavailable", CHECK_SERVER)
            }
            _ => (Fault::Unable, "it failed", "see the server's log"),
        };
        let asked = details.iter().filter(|any| any.type_url.ends_with("/google.rpc.RetryInfo"));
        let asked = asked.filter_map(|any| RetryInfo::decode(&*any.value).ok()?.retry_delay).next();
        let asked = asked.map(|delay| {
            let part = |number: i64| number.max(0).unsigned_abs();
            Duration::from_secs(part(delay.seconds))
                + Duration::from_nanos(part(delay.nanos.into()))
        });
        let may_pass = matches!(
            code,
            Code::Unavailable
                | Code::Aborted
                | Code::Internal
                | Code::Unknown
                | Code::Cancelled
                | Code::ResourceExhausted
        );
        Self {
            code,
            retry_after: asked.or(may_pass.then_some(Duration::ZERO)),
            ..Self::new(fault, format!("{what} ({code:?}: {message})"), advice)
        }
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        // Only a status that was made on this side has a source.
        let Some(source) = status.source() else {
            let details = rpc::Status::decode(status.details()).unwrap_or_default().details;
            let (code, message) = of_web_page(&status).unwrap_or((status.code(), status.message()));
            return Self::of_code(code, message, &details);
        };
        let cause = root_cause(source);
        if cause.to_lowercase().contains("certificate") || cause.contains("fatal alert") {
            let advice = "check FATCC_REMOTE_CA, FATCC_REMOTE_CERT and FATCC_REMOTE_KEY";
            return Self::refused(format!("TLS failed ({cause})"), advice);
        }
        let cause = format!("the connection failed ({cause})");
        Self {
            retry_after: Some(Duration::ZERO),
            ..Self::new(Fault::Unreachable, cause, CHECK_SERVER)
        }
    }
}

/// The code and status line of a proxy's HTTP refusal, which tonic takes for a malformed message.
fn of_web_page(status: &Status) -> Option<(Code, &str)> {
    let (_, line) = status.message().rsplit_once("while receiving response with status: ")?;
    let code = match line.get(..3)? {
        "401" => Code::Unauthenticated,
        "403" => Code::PermissionDenied,
        "404" => Code::Unimplemented,
        "413" => Code::OutOfRange,
        "507" => Code::ResourceExhausted,
        "429" | "502" | "503" | "504" => Code::Unavailable,
        _ => return None,
    };
    Some((code, line))
}

/// The innermost error's message, since the outer ones say only "transport error".
pub fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// One short line, without the headers' values, which a server may quote back.
pub fn scrub(text: &str, headers: &[(String, String)]) -> String {
    let mut secrets: Vec<_> =
        headers.iter().flat_map(|(_, value)| value.split_whitespace()).collect();
    secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    let text = secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"));
    let shown = text.trim().chars().take(LONGEST_CAUSE);
    shown.map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_even_where_the_line_is_cut() {
        let headers = [("authorization".into(), "Bearer s3cret-token".into())];
        assert_eq!(scrub("bad\n\x1b[1ms3cret-token", &headers), "bad  [1m***");
        assert!(!scrub(&("x".repeat(LONGEST_CAUSE - 6) + "s3cret-token"), &headers).contains("s3"));
    }

    #[test]
    fn the_wait_that_a_server_asks_for_is_read() {
        let asking = |seconds, nanos| {
            let info = RetryInfo { retry_delay: Some(protobuf::Duration { seconds, nanos }) };
            let type_url = "type.googleapis.com/google.rpc.RetryInfo".into();
            let details = [protobuf::Any { type_url, value: info.encode_to_vec() }];
            Failure::of_code(Code::ResourceExhausted, "", &details).retry_after
        };
        assert_eq!(asking(1, 500_000_000), Some(Duration::from_millis(1500)));
        assert_eq!(asking(-1, -1), Some(Duration::ZERO));
        assert!(asking(i64::MAX, i32::MAX).is_some());
        assert_eq!(Failure::of_code(Code::InvalidArgument, "", &[]).retry_after, None);
    }
}
