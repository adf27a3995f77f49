//! Keeping the credentials in a URL out of everything that is shown or stored.
//!
//! Text is redacted before it is escaped, quoted or cut short, any of which could disguise a URL.

use std::borrow::Cow;

use super::urls;

const MASK: &str = "****";
/// This many bytes are enough to recognise a URL's scheme and its `://` again.
const CONTEXT: usize = 16;

pub fn redact(text: &[u8]) -> Cow<'_, [u8]> {
    replace(text, 0)
}

pub fn redact_text(text: &str) -> String {
    String::from_utf8_lossy(&redact(text.as_bytes())).into_owned()
}

/// Whether a password in `text` has been replaced by the mask.
pub fn has_hidden_password(text: &str) -> bool {
    let secrets = urls::find(text.as_bytes()).into_iter().flat_map(|url| url.secrets());
    secrets.into_iter().any(|secret| text.as_bytes()[secret].starts_with(MASK.as_bytes()))
}

/// Returns `text[from..]` with the mask for each secret.
fn replace(text: &[u8], from: usize) -> Cow<'_, [u8]> {
    let mut clean = Vec::new();
    let mut copied = from;
    let secrets = urls::find(text).into_iter().flat_map(|url| url.secrets());
    for secret in secrets.filter(|secret| secret.start >= from) {
        clean.extend_from_slice(&text[copied..secret.start]);
        copied = secret.end;
        clean.extend(MASK.as_bytes());
    }
    if clean.is_empty() {
        return text[from..].into();
    }
    clean.extend_from_slice(&text[copied..]);
    clean.into()
}

/// Works on each string by itself, so that no URL reaches into the next and the rest stays as it is written.
pub fn redact_json(json: &str) -> String {
    if urls::find(json.as_bytes()).is_empty() {
        return json.to_owned();
    }
    let mut clean = String::new();
    let mut rest = json;
    while let Some(quote) = rest.find('"') {
        let mut reader = serde_json::Deserializer::from_str(&rest[quote..]).into_iter::<String>();
        let Some(Ok(text)) = reader.next() else { break };
        let text = redact(text.as_bytes());
        clean += &rest[..quote];
        clean += &serde_json::Value::from(String::from_utf8_lossy(&text)).to_string();
        rest = &rest[quote + reader.byte_offset()..];
    }
    clean + rest
}

/// Redacts a stream, however it is cut into pieces. Only a URL that has not ended is held back.
#[derive(Default)]
pub struct Redactor {
    /// The last bytes that were passed on, and then those that are held back.
    recent: Vec<u8>,
    passed: usize,
}

impl Redactor {
    pub fn feed(&mut self, piece: &[u8], pass_on: impl FnOnce(&[u8])) {
        self.recent.extend_from_slice(piece);
        let last_line = memchr::memrchr(b'\n', &self.recent).map_or(0, |end| end + 1);
        let ready = match urls::find(&self.recent[last_line..]).pop() {
            Some(url) if url.may_go_on() => (last_line + url.start).max(self.passed),
            _ => self.recent.len(),
        };
        if ready > self.passed {
            pass_on(&replace(&self.recent[..ready], self.passed));
        }
        let forgotten = ready.saturating_sub(CONTEXT);
        self.recent.drain(..forgotten);
        self.passed = ready - forgotten;
    }

    pub fn finish(self, pass_on: impl FnOnce(&[u8])) {
        if self.recent.len() == self.passed {
            return;
        }
        // The writer may have been killed in the middle of a password.
        if urls::find(&self.recent).pop().is_some_and(|url| url.ends_in_password()) {
            return pass_on(MASK.as_bytes());
        }
        pass_on(&replace(&self.recent, self.passed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};
    use crate::base::text::quote;

    const URLS: &[&str] = &[
        " https://me:s3cret@host.example/x",
        " HTTP://s3cret@h",
        " redis://:s3cret@h:6379",
        " git+ssh://me:a/s3cret@h/r",
        " https:\\/\\/me:s3cret@h\\/x",
        " ftp://me:my s3cret@h",
        " /work/https:/me:s3cret@h/x",
        " https://me@corp.example:s3cret/s3cret@h/x",
        " https://h/x?token=s3cret&a=b",
        " ssh://git@h/r",
        " http://h:80",
        " é",
        " @",
        " :/",
        "\n",
    ];

    fn streamed<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> String {
        let (mut redactor, mut shown) = (Redactor::default(), Vec::new());
        for piece in pieces {
            redactor.feed(piece, |text| shown.extend_from_slice(text));
        }
        redactor.finish(|text| shown.extend_from_slice(text));
        String::from_utf8(shown).unwrap()
    }

    #[test]
    fn no_spelling_of_a_password_survives() {
        const PIECES: &[&str] =
            &["'", "\"", "!", "@", "/", "%40", "\\", ":", "#", "?", "é", "$", ",", "s3cret"];
        check(texts(PIECES, 6), |password| {
            // Only a password that spells out a host or a second URL cannot be told from one.
            if password.contains("://") || password.contains(":\\/\\/") {
                return;
            }
            let url = format!("Git+SSH://me:s3cret{password}@host.example/a@b");
            let json = serde_json::json!([url, "a@b"]).to_string();
            assert_eq!(redact_text(&url), "Git+SSH://****@host.example/a@b", "{url}");
            assert!(!redact_text(&quote(&url)).contains("s3cret"), "{url}");
            assert_eq!(redact_json(&json), r#"["Git+SSH://****@host.example/a@b","a@b"]"#);
        });
    }

    #[test]
    fn a_stream_is_redacted_alike_however_it_is_cut() {
        check((texts(URLS, 6), 1..30_usize), |(text, size)| {
            let clean = redact_text(&text);
            assert!(!clean.contains("s3cret"), "{text}");
            assert_eq!(redact_text(&clean), clean);
            assert_eq!(streamed(text.as_bytes().chunks(size)), clean);
        });
        assert_eq!(streamed([&b"get https://me:s3c"[..]]), "get https://****");
    }

    #[test]
    fn only_an_unfinished_url_waits() {
        for (piece, at_once) in [
            ("Password:", "Password:"),
            ("Username for 'https://host': ", "Username for 'https://host': "),
            ("get https://me", "get https://"),
        ] {
            let mut shown = Vec::new();
            Redactor::default().feed(piece.as_bytes(), |text| shown.extend_from_slice(text));
            assert_eq!(shown, at_once.as_bytes());
        }
    }

    #[test]
    fn other_addresses_are_left_alone() {
        for text in [
            "ssh://git@host/repo https://host/a@b",
            "ssh://git@host.example:group/repo@main PATH=/a:/b:/c@2/bin",
            "http://host:8080/repo.git@main http://[::1]/@scope file:///a:b@c",
            "cannot reach https://host: write to me@host",
            "'http://host:8080', said me@host",
            r#"{"url":"https://host","mail":"me@host"}"#,
        ] {
            assert_eq!(redact_text(text), text);
        }
    }
}
