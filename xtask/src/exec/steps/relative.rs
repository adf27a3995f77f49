//! Making whole again the paths that ccache has made relative.
//!
//! Make would look for a dependency from the wrong directory, and an editor for a warning's file.

use std::path::Path;

use crate::base::paths;

/// What may stand before the file's name in a line of a compiler's.
const LEADS: [&str; 4] = ["\x1b[0m", "\x1b[1m", "In file included from ", "from "];

/// `text` is a dependency file in Make's syntax, with paths from `dir`.
pub fn in_dependencies(text: &str, dir: &Path) -> String {
    let Some((targets, mut rest)) = text.split_once(": ") else { return text.to_owned() };
    let mut whole = format!("{targets}: ");
    while !rest.is_empty() {
        let is_end =
            |(at, c): &(usize, char)| *c == '\n' || (*c == ' ' && !rest[..*at].ends_with('\\'));
        let end = rest.char_indices().find(is_end).map_or(rest.len(), |(at, _)| at);
        let (word, after) = rest.split_at(end);
        if !["", "\\"].contains(&word) && !word.starts_with('/') {
            let inner = word.trim_start_matches("../");
            let start = dir.ancestors().nth((word.len() - inner.len()) / "../".len());
            let start = start.unwrap_or("/".as_ref()).to_string_lossy();
            let start = start.trim_end_matches('/').replace(' ', "\\ ").replace('#', "\\#");
            whole += &format!("{start}/{inner}");
        } else {
            whole += word;
        }
        let (separator, after) = after.split_at(after.len().min(1));
        whole += separator;
        rest = after;
    }
    whole
}

/// `text` is what a compiler said in `dir`.
pub fn in_diagnostics(text: &[u8], dir: &Path) -> Vec<u8> {
    let mut whole = Vec::new();
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        let mended = str::from_utf8(line).ok().and_then(|line| in_line(line, dir));
        whole.extend_from_slice(mended.as_ref().map_or(line, String::as_bytes));
    }
    whole
}

fn in_line(line: &str, dir: &Path) -> Option<String> {
    let named = LEADS.iter().fold(line.trim_start(), |rest, lead| rest.trim_start_matches(lead));
    let (name, rest) = named.split_once(':')?;
    if name.starts_with('/') || !rest.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let file = paths::absolute_from(dir, name.as_ref());
    let lead = &line[..line.len() - named.len()];
    file.is_file().then(|| format!("{lead}{}:{rest}", file.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_dependency_starts_at_the_root_and_the_target_stays() {
        const WORDS: &[&str] = &[" ../../s/a\\ b.h", " gen/é.h", " /usr/c.h", " \\\n "];
        const WHOLE: &[&str] = &[" /my\\ top/s/a\\ b.h", " /my\\ top/b/r/gen/é.h"];
        for text in crate::base::random::texts(WORDS, 6) {
            let expected = text.replace(WORDS[0], WHOLE[0]).replace(WORDS[1], WHOLE[1]);
            assert_eq!(
                in_dependencies(&format!("dir/a.o: {text}\n"), "/my top/b/r".as_ref()),
                format!("dir/a.o: {expected}\n")
            );
        }
    }

    #[test]
    fn only_a_file_at_the_start_of_a_diagnostic_is_made_whole() {
        let top = crate::base::scratch::tree(&[("a.h", ""), ("build/b.cc", "")]);
        let top = top.path().canonicalize().unwrap();
        let said =
            "In file included from b.cc:1:\n\x1b[1m../a.h:2:3: error: ../a.h:2\n  b.cc: c.h:1\n";
        let whole = in_diagnostics(said.as_bytes(), &top.join("build"));
        assert_eq!(
            String::from_utf8(whole).unwrap().replace(top.to_str().unwrap(), "TOP"),
            "In file included from TOP/build/b.cc:1:\n\x1b[1mTOP/a.h:2:3: error: ../a.h:2\n  b.cc: c.h:1\n"
        );
    }
}
