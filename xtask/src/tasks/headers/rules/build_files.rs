//! Reading one CMake file, Makefile or `setup.py`.

use std::collections::BTreeSet;

use super::finding::{HeaderFinding, HeaderRule};
use super::platform_macros::{FIRST_WITHOUT_OLD_MACROS, PLATFORMS};
use super::suppressions::Suppressions;
use crate::base::annotation::Level;
use crate::diagnose::header_moves::{MOVES, MoveKind, Series};
use crate::diagnose::removed_names::Removal;
use crate::tasks::headers::language::Language;
use crate::tasks::headers::preprocessor::scanner::words_in;
use crate::tasks::headers::releases::RocmRange;

/// A variable whose name ends in one of these holds ROCm's root.
const ROOT_VARIABLES: &[&str] = &[
    "rocm_path",
    "rocm_home",
    "rocm_root",
    "rocm_root_dir",
    "rocm_dir",
    "rocm_install_dir",
    "rocm_source_dir",
];
const HIP_VARIABLES: [&str; 4] = ["hip_path", "hip_home", "hip_root", "hip_root_dir"];
/// Each pair is a part of a component's old directory, and where under the root that is now.
const PARTS: [(&str, &str); 4] =
    [("include", "include"), ("lib", "lib"), ("bin", "bin"), ("cmake", "lib")];
/// One of these words before an old directory shows that the file knows of both layouts.
const PROBES: [&str; 5] = ["exists", "is_directory", "isdir", "wildcard", "else"];

/// `text` is in lower case, and `gap` is what lies between this word and the one before.
struct Word<'a> {
    text: String,
    start: usize,
    gap: &'a [u8],
}

/// Gives only warnings, since build tools allow a missing directory and projects keep old ones as fallbacks.
pub fn check(source: &[u8], language: Language, range: &RocmRange) -> Vec<HeaderFinding> {
    if !["rocm", "ROCM", "ROCm", "__HIP_PLATFORM_"].iter().any(|sign| has(source, sign)) {
        return Vec::new();
    }
    let code = without_comments(source, language);
    let (mut findings, silence) = (Vec::new(), Suppressions::new(source));
    let mut report = |offset: usize, rule, since: Series, problem: String, cure: String| {
        let broken = range.since(since);
        if broken != 0 && !silence.covers(offset..offset) {
            let message = format!("{problem} on ROCm {}", range.describe(broken));
            let releases = range.series_in(broken);
            findings.push(HeaderFinding {
                offset,
                rule,
                level: Level::Warning,
                message,
                cure,
                releases,
                fix: None,
            });
        }
    };
    for OldDirectory { offset, since, old, new, .. } in old_directories(&words(&code), language) {
        let (problem, cure) = (format!("ROCm's root has no {old}"), format!("use {new}"));
        report(offset, HeaderRule::IncludeDirectory, since, problem, cure);
    }
    for platform in PLATFORMS.iter().filter(|platform| !has(&code, platform.new_macro)) {
        let (old, new) = (platform.old_macro, platform.new_macro);
        for at in memchr::memmem::find_iter(&code, old) {
            let (problem, cure) =
                (format!("{old} alone selects no platform"), format!("define {new} too"));
            report(at, HeaderRule::PlatformMacro, FIRST_WITHOUT_OLD_MACROS, problem, cure);
        }
    }
    findings.sort_by_key(|finding| finding.offset);
    findings
}

struct OldDirectory<'a> {
    component: &'a str,
    offset: usize,
    since: Series,
    old: String,
    new: String,
}

fn old_directories<'a>(words: &'a [Word], language: Language) -> Vec<OldDirectory<'a>> {
    let below = |at: usize| {
        let next = words.get(at + 1)?;
        continues_a_path(next.gap, language).then_some(next.text.as_str())
    };
    let is_root = |at: &usize| {
        let name = &words[*at].text;
        ROOT_VARIABLES.iter().any(|known| name.ends_with(known))
            || (name.starts_with("rocm") && *at > 0 && words[at - 1].text == "opt")
    };
    let roots: Vec<usize> = (0..words.len()).filter(is_root).collect();
    // Beside the new directory, an old one is harmless.
    let named: BTreeSet<&str> = roots.iter().filter_map(|root| below(*root)).collect();
    let mut knows_both = BTreeSet::new();
    let mut found = Vec::new();
    for root in roots {
        let Some(component) = below(root) else { continue };
        let is_its = |old: &str| old.strip_suffix("/include") == Some(component);
        let Some(moved) =
            MOVES.iter().find(|moved| moved.kind == MoveKind::Directory && is_its(moved.old))
        else {
            continue;
        };
        let before = &words[root.saturating_sub(12)..root];
        if has_open_probe(before) {
            knows_both.insert(component);
        }
        let is_hips_root =
            before.iter().rev().take(2).any(|word| HIP_VARIABLES.contains(&word.text.as_str()));
        let (old, new) =
            match below(root + 1).map(|part| PARTS.iter().find(|(old, _)| *old == part)) {
                Some(Some((old, new))) if !named.contains(new) => {
                    (format!("{component}/{old}"), format!("its {new}"))
                }
                None if is_hips_root => (component.to_owned(), "the root itself".to_owned()),
                _ => continue,
            };
        let (offset, since) = (words[root].start, moved.first_without_old);
        found.push(OldDirectory { component, offset, since, old, new });
    }
    found.retain(|old| !knows_both.contains(old.component));
    found
}

/// A condition that has ended says nothing of what follows it, unless its block returns.
fn has_open_probe(words: &[Word]) -> bool {
    let is_probe = |word: &Word| PROBES.contains(&word.text.rsplit('.').next().unwrap_or_default());
    let lines = words.chunk_by(|_, next| memchr::memchr2(b'\n', b'\r', next.gap).is_none());
    let mut ended = 0;
    for line in lines.rev() {
        match line[0].text.as_str() {
            "endif" => ended += 1,
            "if" | "ifdef" | "ifndef" | "ifeq" | "ifneq" | "return" if ended > 0 => ended -= 1,
            _ if ended == 0 && line.iter().any(is_probe) => return true,
            _ => {}
        }
    }
    false
}

/// Recognises `${A}/b` and `$(A)/b`, and in Python also `A + "/b"` and `join(A, "b")`.
fn continues_a_path(gap: &[u8], language: Language) -> bool {
    let filler: &[u8] = if language == Language::SetupPy { b"})]\"' +\r\n" } else { b"})@\"" };
    let rest: Vec<u8> = gap.iter().copied().filter(|byte| !filler.contains(byte)).collect();
    rest == b"/"
        || (language == Language::SetupPy
            && rest == b","
            && matches!(gap.last(), Some(b'"' | b'\'')))
}

fn words(code: &[u8]) -> Vec<Word<'_>> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
    let (mut words, mut gap, mut start) = (Vec::new(), &code[..0], 0);
    for piece in code.chunk_by(|a, b| is_in_word(a) == is_in_word(b)) {
        if piece.first().is_some_and(is_in_word) {
            words.push(Word { text: String::from_utf8_lossy(piece).to_lowercase(), start, gap });
        }
        (gap, start) = (piece, start + piece.len());
    }
    words
}

/// Finds the removed macros that a build file defines, and old platform macros that it keeps beside the new.
pub fn kept_macros(source: &[u8], language: Language) -> Vec<String> {
    let code = without_comments(source, language);
    let kept = PLATFORMS
        .iter()
        .filter(|platform| has(&code, platform.old_macro) && has(&code, platform.new_macro));
    let text = String::from_utf8_lossy(&code);
    let defined = text.split("-D").skip(1).filter_map(|rest| words_in(rest).next());
    let removed = defined.filter(|name| Removal::named(name).is_some());
    kept.map(|platform| platform.old_macro).chain(removed).map(str::to_owned).collect()
}

fn has(text: &[u8], part: &str) -> bool {
    memchr::memmem::find(text, part.as_bytes()).is_some()
}

/// Turns comments into spaces, so that offsets stay valid.
pub fn without_comments(source: &[u8], language: Language) -> Vec<u8> {
    let is_cmake = language == Language::Cmake;
    let mut code = source.to_vec();
    let (mut at, mut quote) = (0, None);
    while let Some(&byte) = source.get(at) {
        let rest = &source[at + 1..];
        match (byte, quote) {
            (b'\\', _) => at += 1,
            (b'\n', _) if !is_cmake => quote = None,
            (_, Some(open)) if byte == open => quote = None,
            (b'"', None) if language != Language::Make => quote = Some(byte),
            (b'\'', None) if language == Language::SetupPy => quote = Some(byte),
            (b'[', None) if is_cmake => {
                at += bracket_length(&source[at..]).map_or(0, |length| length - 1)
            }
            (b'#', None) => {
                let block = if is_cmake { bracket_length(rest) } else { None };
                let length = block.or(memchr::memchr2(b'\n', b'\r', rest)).unwrap_or(rest.len());
                code[at..=at + length].fill(b' ');
                at += length;
            }
            _ => {}
        }
        at += 1;
    }
    code
}

/// Measures the CMake bracket argument, `[==[ ... ]==]`, that `text` starts with.
fn bracket_length(text: &[u8]) -> Option<usize> {
    let equals = text.strip_prefix(b"[")?.iter().take_while(|byte| **byte == b'=').count();
    if text.get(equals + 1) != Some(&b'[') {
        return None;
    }
    let closing = format!("]{}]", "=".repeat(equals));
    Some(memchr::memmem::find(text, closing.as_bytes()).map_or(text.len(), |at| at + closing.len()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property;

    #[test]
    fn each_language_has_its_ways_to_write_a_path_and_a_fallback_is_left_alone() {
        use Language::{Cmake, Make, SetupPy};
        let range = RocmRange::new(Series(5, 7), None).unwrap();
        for (language, text, expected) in [
            (
                Make,
                "FLAGS = -I$(ROCM_PATH)/hip/include -L/opt/rocm/rocblas/lib # /opt/rocm/hip/bin",
                2,
            ),
            (Make, "HIP_PATH ?= /opt/rocm/hip", 1),
            (Make, "HIP_PATH ?= $(wildcard /opt/rocm/hip)", 0),
            (
                SetupPy,
                "a = [join(ROCM_HOME, 'hip', \"include\"), f'{rocm_home}/hip/lib', '#', rocm_path + '/hip/bin']",
                3,
            ),
            (SetupPy, "f(ROCM_HOME, hip, include); join(ROCM_HOME, 'include', 'hip')", 0),
            (Cmake, "set(HIP_PATH ${ROCM_PATH}/hip)", 1),
            (Cmake, "list(APPEND CMAKE_PREFIX_PATH ${ROCM_PATH} ${ROCM_PATH}/hip)", 0),
            (Cmake, "a(${ROCM_PATH}/lib/cmake/hip ${ROCM_PATH}/hip/cmake)", 0),
            (Cmake, "if(FOUND)\nelse()\nset(A ${ROCM_PATH}/rocm_smi/include)\nendif()", 0),
            (Cmake, "if(EXISTS a)\nelse()\nendif()\nset(A ${ROCM_PATH}/hip/include)", 1),
            (Make, "ifdef A\nelse\nendif\nFLAGS = -I$(ROCM_PATH)/hip/include", 1),
            (Cmake, "if(EXISTS a)\nendif(EXISTS a)\nset(A ${ROCM_PATH}/hip/include)", 1),
            (Cmake, "else()\r\nif(B)\r\nendif()\r\nset(A ${ROCM_PATH}/hip/include)", 0),
            (Make, "else\nifdef B\nelse ifdef C\nendif\nFLAGS = -I$(ROCM_PATH)/hip/include", 0),
            (Cmake, "if(EXISTS a)\nreturn()\nendif()\nset(A ${ROCM_PATH}/hip/include)", 0),
        ] {
            assert_eq!(check(text.as_bytes(), language, &range).len(), expected, "{text}");
        }
    }

    #[test]
    fn exactly_the_removed_directories_outside_comments_are_reported() {
        const LINES: &[&str] = &[
            "a(\"#\" ${ROCM_PATH}/hip/include)\n",
            "a(-I/opt/rocm-5.4/hsa/include/hsa)\r\n",
            "# ${ROCM_PATH}/miopen/include\n",
            "#[=[\n${ROCM_PATH}/miopen/include ]=]",
            "a(${ROCM_PATH}/lib ${BINARY_DIR}/rccl/include)\n",
            "a($ENV{ROCM_PATH}/rccl/include) # rocm-headers: ignore\n",
            "a([[\"]] \\\" é)\n",
        ];
        let range = RocmRange::new(Series(5, 7), None).unwrap();
        property::check(property::texts(LINES, 6), |text| {
            let expected = text.matches("/hip/").count() + text.matches("/hsa/").count();
            assert_eq!(check(text.as_bytes(), Language::Cmake, &range).len(), expected);
        });
    }
}
