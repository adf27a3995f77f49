//! Keeping text from being taken for a CI system's commands, however it is cut into pieces.

/// Breaks buildbot's `@@@` anywhere, since its master also splits lines at 4096 characters and at
/// cursor movements; GitHub's `##[` anywhere; and GitHub's `::` at the start of a line.
#[derive(Default)]
pub struct Guard {
    last: [u8; 2],
    /// Whether the line so far holds more than white space and one colon.
    is_past_start: bool,
}

impl Guard {
    pub fn defuse(&mut self, text: &[u8]) -> Vec<u8> {
        let mut safe = Vec::with_capacity(text.len());
        for &byte in text {
            let opens_command = !self.is_past_start && self.last[1] == b':' && byte == b':';
            if opens_command
                || matches!((self.last, byte), ([b'@', b'@'], b'@') | ([b'#', b'#'], b'['))
            {
                safe.push(b' ');
                self.last[1] = b' ';
            }
            safe.push(byte);
            // Bytes past ASCII may be white space that the runner trims.
            self.is_past_start = !matches!(byte, b'\n' | b'\r')
                && (self.is_past_start
                    || opens_command
                    || (byte.is_ascii_graphic() && byte != b':'));
            self.last = [self.last[1], byte];
        }
        safe
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn no_command_gets_through_and_nothing_else_is_lost() {
        const PIECES: &[&str] =
            &["@", "@@@", ":", "::", "#", "##[", "\n", "\r", " ", "\u{a0}", "a"];
        check((texts(PIECES, 12), 1..5_usize), |(text, size)| {
            let mut guard = Guard::default();
            let safe = text.as_bytes().chunks(size).flat_map(|piece| guard.defuse(piece));
            let safe = String::from_utf8(safe.collect()).unwrap();
            assert!(!safe.contains("@@@") && !safe.contains("##["), "{safe:?}");
            assert!(
                !safe.split(['\n', '\r']).any(|line| line.trim_start().starts_with("::")),
                "{safe:?}"
            );
            assert_eq!(safe.replace(' ', ""), text.replace(' ', ""));
        });
        assert_eq!(Guard::default().defuse(b"std::vector"), b"std::vector");
    }
}
