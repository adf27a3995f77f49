//! Finding the credentials of the URLs in any text.
//!
//! People do not percent-encode their passwords, so this reads more than a URL parser would.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

/// This bounds what a stream holds back. Access tokens reach a few KiB.
const LONGEST: usize = 64 * 1024;
/// A query parameter holds a secret if its name ends in one of these.
const SECRET_PARAMETERS: &[&str] = &["password", "passwd", "pwd", "secret", "token"];
/// A URL that was taken for a path has lost a slash. Any scheme would also match lists such as `/a:/b`.
const SCHEMES_IN_PATHS: &[&str] = &["ftp", "http", "https", "ssh"];

pub struct Url<'a> {
    /// The offset of what follows the `://`.
    pub start: usize,
    /// The text from `start` to the end of the line or to the next URL.
    rest: &'a [u8],
    reaches_end_of_text: bool,
    is_ssh: bool,
}

pub fn find(text: &[u8]) -> Vec<Url<'_>> {
    // Some writers of JSON escape slashes.
    static STARTS: LazyLock<[Finder; 2]> = LazyLock::new(|| [":/", r":\/"].map(Finder::new));
    let starts = STARTS.iter().flat_map(|start| start.find_iter(text));
    let mut marks: Vec<Range<usize>> = starts.filter_map(|at| mark_at(text, at)).collect();
    marks.sort_by_key(|mark| mark.start);
    let limits = marks.iter().skip(1).map(|next| next.start).chain([text.len()]);
    let url = |(mark, limit): (&Range<usize>, usize)| {
        let rest = &text[mark.end..limit.min(mark.end + LONGEST)];
        let rest = &rest[..memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())];
        Url {
            start: mark.end,
            rest,
            reaches_end_of_text: mark.end + rest.len() == text.len(),
            is_ssh: has_scheme(&text[..mark.start], "ssh"),
        }
    };
    marks.iter().zip(limits).map(url).collect()
}

/// The `://` that starts at `colon`, however it is spelt.
fn mark_at(text: &[u8], colon: usize) -> Option<Range<usize>> {
    let (before, after) = text.split_at(colon);
    let spellings = ["://", r":\/\/"];
    if let Some(mark) = spellings.iter().find(|mark| after.starts_with(mark.as_bytes())) {
        return Some(colon..colon + mark.len());
    }
    let is_path = after.starts_with(b":/")
        && SCHEMES_IN_PATHS.iter().any(|scheme| has_scheme(before, scheme));
    is_path.then_some(colon..colon + 2)
}

fn has_scheme(before_mark: &[u8], scheme: &str) -> bool {
    before_mark[before_mark.len().saturating_sub(scheme.len())..]
        .eq_ignore_ascii_case(scheme.as_bytes())
}

impl Url<'_> {
    /// Returns the secrets' ranges in the whole text, in order.
    pub fn secrets(&self) -> Vec<Range<usize>> {
        let credentials = self.credentials_end();
        let host = credentials.unwrap_or(0);
        let parameters = secret_parameters(first_word(&self.rest[host..]));
        let mut secrets = Vec::from_iter(credentials.map(|end| self.start..self.start + end));
        let host = self.start + host;
        secrets.extend(parameters.into_iter().map(|value| host + value.start..host + value.end));
        secrets
    }

    /// Whether text that has not come yet could change what is secret.
    pub fn may_go_on(&self) -> bool {
        self.reaches_end_of_text
            && (first_word(self.rest) == self.rest || self.has_space_in_password())
    }

    pub fn ends_in_password(&self) -> bool {
        first_word(self.rest) == self.rest && self.has_password() && !self.rest.contains(&b'@')
    }

    /// What a URL parser would take for the user, the password, the host and the port.
    fn authority(&self) -> &[u8] {
        before(first_word(self.rest), b'/')
    }

    /// The `@` before the host.
    fn credentials_end(&self) -> Option<usize> {
        let authority = self.authority();
        // In `"https://host","mail":"a@b"` the URL has ended.
        if before(before(authority, b':'), b'@').windows(2).any(|pair| pair == b"\",") {
            return None;
        }
        let last_in_authority = memchr::memrchr(b'@', authority);
        if !self.has_password() {
            // A lone user is often a token, but ssh takes none.
            return if self.is_ssh { None } else { last_in_authority };
        }
        let first = match last_in_authority {
            Some(at) => at,
            None if self.has_space_in_password() => memchr::memchr(b'@', self.rest)?,
            None => memchr::memchr(b'@', first_word(self.rest))?,
        };
        // Both the password and the path may hold `@` and `/`. When in doubt, more is hidden.
        let mut end = first;
        let mut after_at = first_word(&self.rest[first + 1..]).split(|byte| *byte == b'@');
        let mut candidate = after_at.next()?;
        for next in after_at {
            if starts_with_host_and_path(candidate) {
                break;
            }
            end += candidate.len() + 1;
            candidate = next;
        }
        Some(end)
    }

    fn has_password(&self) -> bool {
        let authority = self.authority();
        let Some(colon) = memchr::memchr(b':', authority) else { return false };
        match memchr::memrchr(b'@', authority) {
            Some(at) if colon < at => true,
            // `ssh://git@host:group/name` is a common slip, and `me@corp.com:a/b` a login by email.
            Some(_) if self.is_ssh => false,
            _ => !authority[..colon].contains(&b'[') && !is_port(&authority[colon + 1..]),
        }
    }

    fn has_space_in_password(&self) -> bool {
        let word = first_word(self.rest);
        let starts_a_password = word.iter().skip_while(|byte| **byte != b':').nth(1).is_some();
        starts_a_password && self.has_password() && !word.contains(&b'@') && !word.contains(&b'/')
    }
}

fn first_word(text: &[u8]) -> &[u8] {
    text.split(u8::is_ascii_whitespace).next().unwrap_or_default()
}

fn before(text: &[u8], end: u8) -> &[u8] {
    &text[..memchr::memchr(end, text).unwrap_or(text.len())]
}

/// A port may be followed by a sentence's punctuation.
fn is_port(text: &[u8]) -> bool {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (1..=5).contains(&digits) && text[digits..].iter().all(u8::is_ascii_punctuation)
}

fn starts_with_host_and_path(text: &[u8]) -> bool {
    let authority = before(text, b'/');
    let name = before(authority, b':');
    let is_domain = name.contains(&b'.')
        && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(byte));
    let has_port = authority.get(name.len() + 1..).is_some_and(is_port);
    let is_bare_host = name == authority && (is_domain || name == b"localhost");
    authority.len() < text.len() && (is_bare_host || has_port)
}

/// The values of `?password=...` and its like.
fn secret_parameters(url: &[u8]) -> Vec<Range<usize>> {
    let mut values = Vec::new();
    let mut at = before(url, b'?').len() + 1;
    for parameter in url.get(at..).unwrap_or_default().split(|byte| *byte == b'&') {
        let name = before(parameter, b'=').to_ascii_lowercase();
        let closers = parameter.iter().rev().take_while(|byte| b"'\")>,:".contains(byte)).count();
        let value = at + name.len() + 1..at + parameter.len() - closers;
        if !value.is_empty() && SECRET_PARAMETERS.iter().any(|end| name.ends_with(end.as_bytes())) {
            values.push(value);
        }
        at += parameter.len() + 1;
    }
    values
}
