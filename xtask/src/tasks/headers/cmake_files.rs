//! Checking one CMake file.

use super::finding::{Finding, Rule, is_silenced};
use super::platform_macros::{FIRST_WITHOUT_OLD_MACROS, PLATFORMS};
use super::releases::Range;
use crate::base::annotation::Level;
use crate::diagnose::header_moves::{Kind, MOVES, Series};

/// How the names of variables that hold ROCm's root end.
const ROOT_VARIABLES: &[&str] = &[
    "rocm_path",
    "rocm_home",
    "rocm_root",
    "rocm_root_dir",
    "rocm_dir",
    "rocm_install_dir",
    "rocm_source_dir",
];

/// Of a longer path only the end is read and shown, or a long word would take quadratic time.
const LONGEST_PATH: usize = 256;

/// Only warnings: CMake allows a missing include directory, and projects keep old ones as fallbacks.
pub fn check(source: &[u8], range: &Range) -> Vec<Finding> {
    let has = |text: &[u8], part: &str| memchr::memmem::find(text, part.as_bytes()).is_some();
    if !["rocm", "ROCM", "ROCm", "__HIP_PLATFORM_"].iter().any(|sign| has(source, sign)) {
        return Vec::new();
    }
    let code = without_comments(source);
    let mut findings = Vec::new();
    let mut silence = Silence { source, line: 0..0, is_silenced: false };
    let mut report = |offset: usize, rule, since: Series, problem: String, cure: String| {
        let broken = range.those(|series| series >= since);
        if broken != 0 && !silence.covers(offset) {
            let message = format!("{problem} on ROCm {}", range.describe(broken));
            findings.push(Finding {
                offset,
                rule,
                level: Level::Warning,
                message,
                cure,
                releases: range.series_in(broken),
                fix: None,
            });
        }
    };
    let directories: Vec<_> = MOVES.iter().filter(|moved| moved.kind == Kind::Directory).collect();
    for at in memchr::memmem::find_iter(&code, "/include") {
        let end = at + "/include".len();
        if code.get(end).is_some_and(u8::is_ascii_alphanumeric) {
            continue;
        }
        for moved in directories.iter().filter(|moved| code[..end].ends_with(moved.old.as_bytes()))
        {
            let earliest = at.saturating_sub(LONGEST_PATH);
            let start = code[earliest..at]
                .iter()
                .rposition(|byte| b" \t\r\n\"(;=:".contains(byte))
                .map_or(earliest, |before| earliest + before + 1);
            let path = String::from_utf8_lossy(&code[start..end]);
            let path = path.trim_start_matches("-I");
            if let Some(root) = path
                .strip_suffix(moved.old)
                .and_then(|rest| rest.strip_suffix('/'))
                .filter(|root| is_rocm_root(root))
            {
                report(
                    start,
                    Rule::IncludeDirectory,
                    moved.first_without_old,
                    format!("{path} does not exist"),
                    format!("use {root}/{}", moved.new),
                );
            }
        }
    }
    for platform in PLATFORMS.iter().filter(|platform| !has(&code, platform.new_macro)) {
        let (old, new) = (platform.old_macro, platform.new_macro);
        for at in memchr::memmem::find_iter(&code, old) {
            report(
                at,
                Rule::PlatformMacro,
                FIRST_WITHOUT_OLD_MACROS,
                format!("{old} alone selects no platform"),
                format!("define {new} too"),
            );
        }
    }
    findings.sort_by_key(|finding| finding.offset);
    findings
}

/// Reads a line once, however many findings it has.
struct Silence<'a> {
    source: &'a [u8],
    line: std::ops::Range<usize>,
    is_silenced: bool,
}

impl Silence<'_> {
    fn covers(&mut self, offset: usize) -> bool {
        if !self.line.contains(&offset) {
            let rest = &self.source[offset..];
            let end = offset + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            self.line = super::fix::line_start(self.source, offset)..end;
            self.is_silenced = is_silenced(&self.source[self.line.clone()]);
        }
        self.is_silenced
    }
}

/// `/opt/rocm-5.7`, `${ROCM_PATH}`, `$ENV{ROCM_HOME}` and the like.
fn is_rocm_root(root: &str) -> bool {
    let last = root.rsplit('/').next().unwrap_or_default().to_lowercase();
    if root.starts_with("/opt/rocm") {
        return last.starts_with("rocm");
    }
    let variable = last.strip_suffix('}').and_then(|variable| variable.rsplit_once('{'));
    variable.is_some_and(|(_, name)| ROOT_VARIABLES.iter().any(|known| name.ends_with(known)))
}

/// The same length, with comments blanked.
fn without_comments(source: &[u8]) -> Vec<u8> {
    let mut code = source.to_vec();
    let (mut at, mut is_quoted) = (0, false);
    while let Some(&byte) = source.get(at) {
        let rest = &source[at + 1..];
        match byte {
            b'\\' => at += 1,
            b'"' => is_quoted = !is_quoted,
            b'[' if !is_quoted => {
                at += bracket_length(&source[at..]).map_or(0, |length| length - 1)
            }
            b'#' if !is_quoted => {
                let length = bracket_length(rest)
                    .or(memchr::memchr2(b'\n', b'\r', rest))
                    .unwrap_or(rest.len());
                code[at..=at + length].fill(b' ');
                at += length;
            }
            _ => {}
        }
        at += 1;
    }
    code
}

/// Of the `[==[ ... ]==]` that `text` starts with.
fn bracket_length(text: &[u8]) -> Option<usize> {
    let equals = text.strip_prefix(b"[")?.iter().take_while(|byte| **byte == b'=').count();
    text.get(equals + 1).filter(|byte| **byte == b'[')?;
    let closing = format!("]{}]", "=".repeat(equals));
    Some(memchr::memmem::find(text, closing.as_bytes()).map_or(text.len(), |at| at + closing.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_the_removed_directories_outside_comments_are_reported() {
        const LINES: &[&str] = &[
            "a(\"#\" ${ROCM_PATH}/hip/include)\n",
            "a(-I/opt/rocm-5.4/hsa/include/hsa)\r\n",
            "# ${ROCM_PATH}/miopen/include\n",
            "#[=[\n${ROCM_PATH}/miopen/include ]=]",
            "a(${ROCM_PATH}/include ${BINARY_DIR}/rccl/include)\n",
            "a($ENV{ROCM_PATH}/rccl/include) # rocm-headers: ignore\n",
            "a([[\"]] \\\" é)\n",
        ];
        let range = Range::new(Series(5, 7), None).unwrap();
        for text in crate::base::random::texts(LINES, 6) {
            assert_eq!(
                check(text.as_bytes(), &range).len(),
                text.matches("/hip/").count() + text.matches("/hsa/").count(),
                "{text}"
            );
        }
    }
}
