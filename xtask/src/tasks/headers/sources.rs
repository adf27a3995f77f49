//! Checking one C, C++, CUDA or HIP file.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::branches::Branches;
use super::condition::TooDeep;
use super::finding::{Finding, Rule, is_silenced};
use super::fix::{self, Include};
use super::platform_macros::{PLATFORM_MACROS, PlatformTests};
use super::releases::{Range, Set};
use super::scanner::{Scanner, is_word};
use crate::base::annotation::Level;
use crate::diagnose::header_moves::{Header, Kind};

/// Whether the project has a header of an included name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Own {
    No,
    /// Beside the including file, above it, or in an `include` directory there.
    Nearby,
    Elsewhere,
}

/// A quick look that passes over nearly every file; when in doubt, it says yes.
pub fn may_have_findings(source: &[u8], range: &Range) -> bool {
    static FINDERS: LazyLock<[Finder; 2]> =
        LazyLock::new(|| ["include", "__HIP_PLATFORM_"].map(Finder::new));
    let names_a_moved_header = |at: usize| {
        let rest = &source[at + "include".len()..];
        match rest.strip_prefix(b"_next").unwrap_or(rest).trim_ascii_start() {
            [b'<' | b'"', name @ ..] => {
                let end =
                    name.iter().take(200).position(|byte| b">\"\\".contains(byte)).unwrap_or(0);
                let header = std::str::from_utf8(&name[..end]).ok().and_then(Header::named);
                name.get(end) == Some(&b'\\')
                    || header.is_some_and(|header| range.lacking(header) != 0)
            }
            [b'/', b'*', ..] | [b'\\' | b'\x0b' | 0, ..] => true,
            _ => false,
        }
    };
    let names_an_old_macro =
        |at: usize| PLATFORM_MACROS.iter().any(|(old, _)| source[at..].starts_with(old.as_bytes()));
    let splits_a_word = |at: usize| {
        let after = source[at + 1..].iter().find(|byte| !matches!(byte, b' ' | b'\t'));
        at > 0 && is_word(source[at - 1]) && matches!(after, Some(b'\n' | b'\r'))
    };
    FINDERS[0].find_iter(source).any(names_a_moved_header)
        || FINDERS[1].find_iter(source).any(names_an_old_macro)
        || memchr::memchr_iter(b'\\', source).any(splits_a_word)
}

/// The error holds the offset at which the nesting became too deep.
pub fn check(
    source: &[u8],
    range: &Range,
    own: &dyn Fn(&str) -> Own,
) -> Result<Vec<Finding>, usize> {
    let mut findings = Vec::new();
    // `ROCM_VERSION_MAJOR` cannot guard the header that defines it, so that one is judged without it.
    let [mut branches, mut before_version_header] =
        [true, false].map(|has_it| Branches::new(range, has_it));
    let mut platform_tests = PlatformTests::default();
    for directive in Scanner::new(source) {
        let (keyword, rest_at) = directive.keyword();
        let (keyword, rest) =
            (String::from_utf8_lossy(keyword), String::from_utf8_lossy(&directive.text[rest_at..]));
        let is_silent =
            || is_silenced(&source[fix::line_start(source, directive.start)..directive.end]);
        if let Some(include) = Include::of(&directive) {
            let is_version_header = include.name.ends_with("rocm_version.h");
            let reached =
                if is_version_header { &before_version_header } else { &branches }.reached();
            let is_circular = reached != branches.reached();
            findings.extend(check_include(source, &include, range, reached, own).filter(|_| !is_silent()).map(|mut finding| {
                if is_circular {
                    finding.message += "; ROCM_VERSION_MAJOR is still undefined here, so its guard does not work";
                }
                finding
            }));
            before_version_header.has_version_header |=
                is_version_header && branches.undecided() == 0;
            continue;
        }
        let evaluated_on =
            if keyword.starts_with("el") { branches.undecided() } else { branches.reached() };
        findings.extend(platform_tests.follow(&directive, &keyword, &rest, range, || {
            if is_silent() { 0 } else { evaluated_on }
        }));
        for follower in [&mut branches, &mut before_version_header] {
            follower.follow(&keyword, &rest).map_err(|TooDeep| directive.start)?;
        }
    }
    findings.extend(platform_tests.finish());
    findings.sort_by_key(|finding| finding.offset);
    Ok(findings)
}

fn check_include(
    source: &[u8],
    include: &Include,
    range: &Range,
    reached: Set,
    own: &dyn Fn(&str) -> Own,
) -> Option<Finding> {
    let header = Header::named(include.name)?;
    let (moved, broken) = (header.moved, reached & range.lacking(header));
    if broken == 0 {
        return None;
    }
    let own = own(include.name);
    if (own == Own::Nearby && include.is_quoted) || (own != Own::No && moved.kind == Kind::Shared) {
        return None;
    }
    let releases = range.describe(broken);
    let (level, doubt) = match moved.kind {
        _ if own != Own::No => {
            (Level::Warning, ", unless it means this project's own header".to_owned())
        }
        Kind::Shared if header.is_old => {
            (Level::Warning, ", unless it means NCCL's header".to_owned())
        }
        Kind::Component => {
            (Level::Warning, format!(" without an extra -I for {}", moved.component))
        }
        _ => (Level::Error, String::new()),
    };
    let new = Header { moved, is_old: false };
    let needs_guard = range.lacking(new) != 0;
    let cure = match moved.kind {
        Kind::Private => format!(
            "use HIP's public headers; the internal ones are in {}",
            if header.is_old { moved.new } else { moved.old }
        ),
        _ if needs_guard => format!(
            "choose with #if __has_include(<{}>), which ROCm has from {}",
            moved.new, moved.first_with_new
        ),
        _ => format!("include {}", include.spell(moved.new)),
    };
    let is_certain = own == Own::No
        && (matches!(moved.kind, Kind::Flat | Kind::Component)
            || (moved.kind == Kind::Shared && !header.is_old));
    let fallback = Header::named(moved.new).map_or(moved.old, |new| new.moved.old);
    Some(Finding {
        offset: include.directive.start,
        rule: if header.is_old { Rule::OldPath } else { Rule::NewPath },
        level,
        message: format!("{} is not found on ROCm {releases}{doubt}", include.spell(include.name)),
        cure,
        releases: range.series_in(broken),
        fix: is_certain.then(|| {
            if needs_guard {
                fix::guard(source, include, moved.new, fallback)
            } else {
                fix::rename(include, moved.new)
            }
        }),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::header_moves::Series;

    /// Each finding's releases, for ROCm 5.5 to 6.1.
    fn broken(source: &str) -> String {
        let range = Range::new(Series(5, 5), Some(Series(6, 1))).unwrap();
        let findings = check(source.as_bytes(), &range, &|_| Own::No).unwrap();
        assert!(findings.is_empty() || may_have_findings(source.as_bytes(), &range), "{source:?}");
        crate::base::text::join(findings.iter().map(|finding| finding.releases.join(",")), " ")
    }

    #[test]
    fn guards_are_judged_for_each_release() {
        for (condition, expected) in [
            ("ROCM_VERSION >= 60000", ""),
            ("defined(HIP_VERSION) && HIP_VERSION >= 50700000", ""),
            ("HIP_VERSION_MAJOR > 5 || (HIP_VERSION_MAJOR == 5 && HIP_VERSION_MINOR >= 7)", ""),
            ("TORCH_HIP_VERSION >= 507", ""),
            ("__has_include(\"rocm-core/rocm_version.h\")", ""),
            ("!__has_include(<rocm_version.h>)", ""),
            ("ROCM_VERSION < 60000", "5.5,5.6 6.0,6.1"),
            ("ROCM_VERSION > 50600", "5.6"),
            ("USE_NEW_PATHS", "5.5,5.6 6.0,6.1"),
            ("USE_ROCM && ROCM_VERSION >= 60000", "6.0,6.1"),
            ("ROCM_VERSION_MAJOR >= 6", "6.0,6.1"),
            ("0", "6.0,6.1"),
        ] {
            let source = format!(
                "#ifndef ONCE\n#define ONCE\n#if {condition}\n#include <rocm-core/rocm_version.h>\n#else\n#include <rocm_version.h>\n#endif\n#endif"
            );
            assert_eq!(broken(&source), expected, "{condition}");
        }
    }

    #[test]
    fn a_files_own_macros_count_only_where_they_are_certain() {
        let chooses = "#ifndef NEW\n#include <hipblas.h>\n#endif\n";
        assert_eq!(
            broken(&format!("#if HIP_VERSION_MAJOR >= 6\n#define NEW\n#endif\n{chooses}")),
            ""
        );
        assert_eq!(broken(&format!("#ifdef OTHER\n#define NEW\n#endif\n{chooses}")), "6.0,6.1");
        assert_eq!(
            broken("#define OLD (ROCM_VERSION < 60000)\n#if OLD\n#include <hipblas.h>\n#endif"),
            ""
        );
    }

    #[test]
    fn only_a_lone_test_of_an_old_platform_macro_is_reported() {
        for (source, expected) in [
            ("#ifdef __HIP_PLATFORM_HCC__\n#endif", "6.0,6.1"),
            (
                "#if A\n#elif defined(__HIP_PLATFORM_NVCC__) || defined(__HIP_PLATFORM_AMD__)",
                "6.0,6.1",
            ),
            ("#if defined(__HIP_PLATFORM_HCC__) || defined(__HIP_PLATFORM_AMD__)\n#endif", ""),
            ("#ifdef __HIP_PLATFORM_HCC__\n#elif defined __HIP_PLATFORM_AMD__\n#endif", ""),
            ("#if defined(__HIP_PLATFORM_HCC__) || defined(__HIPCC__)\n#endif", ""),
            ("#ifndef __HIP_PLATFORM_HCC__\n#define __HIP_PLATFORM_HCC__\n#endif", ""),
            ("#if ROCM_VERSION < 60000\n#ifdef __HIP_PLATFORM_HCC__\n#endif\n#endif", ""),
            ("#ifdef __HIP_PLATFORM_HCC__ // ROCm-Headers:ignore\n#endif", ""),
        ] {
            assert_eq!(broken(source), expected, "{source}");
        }
    }

    #[test]
    fn any_text_is_checked_without_a_panic_and_never_missed_by_the_quick_look() {
        const PIECES: &[&str] = &[
            "\n#if ",
            "\n#elif ",
            "\n#else",
            "\n#endif",
            "\n#define ",
            "\n#undef ",
            "\n#include",
            "<hipblas.h>",
            "<hip",
            "blas.h>",
            "\\\n",
            "/**/",
            " ",
            "A",
            "(",
            ")",
            "é",
            "\"",
            "ROCM_VERSION>5",
            "__HIP_PLATFORM_HCC__",
            "\x0c",
            "\n#include <rccl.h>",
        ];
        assert!(
            crate::base::random::texts(PIECES, 14)
                .filter(|source| !broken(source).is_empty())
                .count()
                > 100
        );
    }
}
