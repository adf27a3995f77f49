//! Making paths relative, so that all checkouts run the same compiles, and absolute again in diagnostics.

use std::path::{Path, PathBuf};

use crate::base::paths;

/// These may stand before the file's name in a line of a diagnostic.
const LEADS: [&str; 4] = ["\x1b[0m", "\x1b[1m", "In file included from ", "from "];

/// Flags that may have a path joined to them.
const JOINED: [&str; 7] =
    ["-I", "-isystem", "-iquote", "-idirafter", "-imacros", "-include", "--include="];

/// A compiler's argument, with a path under `base` made relative to `dir`. Both directories must be canonical.
pub fn in_argument(word: &str, base: &Path, dir: &Path) -> String {
    let (flag, path) = word.split_at(word.find('/').unwrap_or(0));
    let path = Path::new(path);
    if !(flag.is_empty() || JOINED.contains(&flag)) || !path.starts_with(base) {
        return word.to_owned();
    }
    let relative = dir.ancestors().enumerate().find_map(|(ups, above)| {
        Some(PathBuf::from("../".repeat(ups)).join(path.strip_prefix(above).ok()?))
    });
    match relative.unwrap_or_else(|| path.to_owned()).to_string_lossy().trim_end_matches('/') {
        "" => format!("{flag}."),
        way if way.starts_with(['-', '@', '=']) => format!("{flag}./{way}"),
        way => format!("{flag}{way}"),
    }
}

/// Makes the file names absolute in the diagnostics of a compiler that ran in `dir`.
pub fn in_diagnostics(text: &[u8], dir: &Path) -> Vec<u8> {
    let mut whole = Vec::new();
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        let absolute = str::from_utf8(line).ok().and_then(|line| in_line(line, dir));
        whole.extend_from_slice(absolute.as_ref().map_or(line, String::as_bytes));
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
    fn only_a_path_under_the_base_becomes_relative() {
        for (word, relative) in [
            ("/top/src/a.cc", "../../src/a.cc"),
            ("-I/top/build/release", "-I."),
            ("--include=/top/build/release/a.h", "--include=a.h"),
            ("-isystem/top", "-isystem../.."),
            ("/top/build/release/-a.cc", "./-a.cc"),
            ("-I/topmost/include", "-I/topmost/include"),
            ("-DDATA=/top/data", "-DDATA=/top/data"),
            ("DATA=/top/data", "DATA=/top/data"),
        ] {
            assert_eq!(in_argument(word, "/top".as_ref(), "/top/build/release".as_ref()), relative);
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
