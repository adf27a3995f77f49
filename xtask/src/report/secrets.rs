//! Keeping the credentials in a URL out of everything that is shown or stored.

use std::borrow::Cow;
use std::sync::LazyLock;

use memchr::memmem::Finder;

/// Replaces the user and password of each HTTP URL. A lone user goes too: it is often a token.
pub fn redact(text: &[u8]) -> Cow<'_, [u8]> {
    static SCHEME_END: LazyLock<Finder> = LazyLock::new(|| Finder::new("://"));
    let mut clean = Vec::new();
    let mut copied = 0;
    for at in SCHEME_END.find_iter(text) {
        let scheme = text[at.saturating_sub(5)..at].to_ascii_lowercase();
        let start = at + 3;
        if start <= copied || !(scheme.ends_with(b"http") || scheme == b"https") {
            continue;
        }
        let authority =
            text[start..].split(|byte| b"/\"".contains(byte) || byte.is_ascii_whitespace()).next();
        if let Some(end) = memchr::memrchr(b'@', authority.unwrap_or_default()) {
            clean.extend_from_slice(&text[copied..start]);
            clean.extend_from_slice(b"****");
            copied = start + end;
        }
    }
    if copied == 0 {
        return text.into();
    }
    clean.extend_from_slice(&text[copied..]);
    clean.into()
}

pub fn redact_text(text: &str) -> String {
    String::from_utf8_lossy(&redact(text.as_bytes())).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_password_survives_whatever_surrounds_it() {
        const PIECES: &[&str] = &[
            "https://me:s3cret@host/x",
            "HTTP://s3cret@h ",
            "http://a:p@s3cret@h/",
            " ",
            "é",
            "@",
        ];
        for text in crate::base::random::texts(PIECES, 6) {
            assert!(!redact_text(&text).contains("s3cret"), "{text}");
        }
    }

    #[test]
    fn other_addresses_are_left_alone() {
        let text = "ssh://git@host/repo https://host/a@b";
        assert_eq!(redact_text(text), text);
    }
}
