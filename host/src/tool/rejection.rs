//! Whether a write that a tool answered with an error may have taken effect.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::Value;

use super::{Failure, result};

/// `arguments` is their JSON, with an ellipsis if it was cut.
pub(crate) fn may_have_effect(result: &Value, failure: &Failure, arguments: &str) -> bool {
    // A tool that turns down one item of a list may have dealt with those before it.
    let by_its_words = || arguments.contains(['[', '…']) || !is_rejection(&failure.message);
    result["_meta"][result::MAY_HAVE_EFFECT].as_bool().unwrap_or_else(by_its_words)
}

/// SDKs turn any exception into `isError`, also one that comes after the work was done. So such an
/// answer counts only if it says that the request was turned down, and hints at nothing else.
fn is_rejection(message: &str) -> bool {
    const TURNED_DOWN: &str = r"\b(invalid|validation|required|missing|must be|not (found|allowed|permitted)|no such|does not exist|already exists|denied|forbidden|unauthori[sz]ed|rate.?limit|too many requests|quota|enoent|eacces|eexist)\b";
    const IN_DOUBT: &str = r"time[ds]?[ _-]?out|deadline|gateway|internal|server.?error|unavailable|conn|socket|unexpected|response|output|json|partial|success|\b(5\d\d|but|after|while|however|(al)?though|sent|paid|wrote|written|made|done|(row|item|record|step|statement) \d+|\d+ of \d+)\b";
    /// Any other past tense may tell of work that was done.
    const OF_A_REFUSAL: &str = r"^(required|allowed|permitted|denied|unauthori[sz]ed|exhausted|exceeded|limited|failed|rejected|refused|expected|received|provided|(un)?supported|malformed|undefined|specified)$";
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [TURNED_DOWN, IN_DOUBT, r"[a-z]{2,}ed\b", OF_A_REFUSAL]
            .map(|pattern| Regex::new(&format!("(?i-u){pattern}")).expect("the pattern is fixed"))
    });
    let ([turned_down, in_doubt, past_tense, of_a_refusal], message) = (&*PATTERNS, message.as_bytes());
    turned_down.is_match(message)
        && !in_doubt.is_match(message)
        && past_tense.find_iter(message).all(|verb| of_a_refusal.is_match(verb.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_refusal_proves_that_nothing_happened() {
        for message in [
            "Invalid email address",
            "ENOENT: no such file or directory",
            "quota exhausted",
            "403 Forbidden",
            "1 validation error for payArguments",
        ] {
            assert!(is_rejection(message), "{message}");
        }
        for message in [
            "Error executing tool pay",
            "upstream timed out",
            "TimeoutError: confirmation not found",
            "ETIMEDOUT: receipt missing",
            "InternalServerError: missing ack",
            "Inserted 2 rows; the next is invalid",
            "502 Bad Gateway: invalid response",
            "Charged, but the receipt's address is invalid",
            "3 of 9 rows done; row 4 is invalid",
            "Output validation error: `id` is required",
            "Zahlung fehlgeschlagen",
        ] {
            assert!(!is_rejection(message), "{message}");
        }
    }
}
