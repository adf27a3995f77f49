//! Checking one C, C++, CUDA or HIP file.

use anyhow::Result;

use super::branches::{self, Reach, TooDeepAt};
use super::finding::{Finding, Rule, is_silenced};
use super::fix::{self, Include};
use super::platform_macros::PlatformTests;
use super::releases::{Range, Set};
use super::scanner::{Directive, Scanner};
use crate::base::annotation::Level;
use crate::diagnose::header_moves::{Header, Kind};

/// Whether the project has a header of an included name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OwnHeader {
    Absent,
    /// Beside the including file, above it, or in an `include` directory there.
    Nearby,
    Elsewhere,
}

pub struct SourceFile<'a> {
    source: &'a [u8],
    range: &'a Range,
    lines: Vec<Line>,
}

/// A directive, and the releases on which the preprocessor gets to it.
struct Line {
    directive: Directive,
    reach: Reach,
    /// An include of `rocm_version.h` that is guarded by a macro which that header defines.
    has_circular_guard: bool,
}

impl<'a> SourceFile<'a> {
    pub fn read(source: &'a [u8], range: &'a Range) -> Result<Self, TooDeepAt> {
        let directives: Vec<Directive> = Scanner::new(source).collect();
        let reaches = branches::trace(&directives, range)?;
        let corrections = version_header_reaches(&directives, &reaches, range)?;
        let mut lines: Vec<Line> = std::iter::zip(directives, reaches)
            .map(|(directive, reach)| Line { directive, reach, has_circular_guard: false })
            .collect();
        for (index, reach) in corrections {
            let line = &mut lines[index];
            line.has_circular_guard = line.reach.taken != reach.taken;
            line.reach = reach;
        }
        Ok(SourceFile { source, range, lines })
    }

    pub fn check(&self, own_header: &dyn Fn(&str) -> Result<OwnHeader>) -> Result<Vec<Finding>> {
        let mut findings = self.check_platform_tests();
        for line in &self.lines {
            let Some(include) = Include::of(&line.directive) else { continue };
            let Some(header) = Header::named(include.name) else { continue };
            let broken = line.reach.taken & self.range.lacking(header);
            if broken == 0 || self.is_silenced(&line.directive) {
                continue;
            }
            let own = own_header(include.name)?;
            let Some(mut finding) = self.judge(&include, header, broken, own) else { continue };
            if line.has_circular_guard {
                finding.message +=
                    "; ROCM_VERSION_MAJOR is still undefined here, so its guard does not work";
            }
            findings.push(finding);
        }
        findings.sort_by_key(|finding| finding.offset);
        Ok(findings)
    }

    fn check_platform_tests(&self) -> Vec<Finding> {
        let mut tests = PlatformTests::new(self.range);
        for Line { directive, reach, .. } in &self.lines {
            tests.follow(directive, || {
                if self.is_silenced(directive) {
                    0
                } else if directive.keyword().0.starts_with(b"el") {
                    reach.left
                } else {
                    reach.taken
                }
            });
        }
        tests.finish()
    }

    fn is_silenced(&self, directive: &Directive) -> bool {
        is_silenced(&self.source[fix::line_start(self.source, directive.start)..directive.end])
    }

    /// The finding for an include that the releases in `broken` lack, unless it is the project's.
    fn judge(
        &self,
        include: &Include,
        header: Header,
        broken: Set,
        own: OwnHeader,
    ) -> Option<Finding> {
        let moved = header.moved;
        let has_own = own != OwnHeader::Absent;
        if (own == OwnHeader::Nearby && include.is_quoted)
            || (has_own && moved.kind == Kind::Shared)
        {
            return None;
        }
        let may_be_nccls = moved.kind == Kind::Shared && header.is_old;
        let (level, doubt) = if has_own {
            (Level::Warning, ", unless it means this project's own header".to_owned())
        } else if may_be_nccls {
            (Level::Warning, ", unless it means NCCL's header".to_owned())
        } else if moved.kind == Kind::Component {
            (Level::Warning, format!(" without an extra -I for {}", moved.component))
        } else {
            (Level::Error, String::new())
        };
        let needs_guard = self.range.lacking(Header { moved, is_old: false }) != 0;
        let cure = if moved.kind == Kind::Private {
            let other = if header.is_old { moved.new } else { moved.old };
            format!("use HIP's public headers; the internal ones are in {other}")
        } else if needs_guard {
            format!(
                "choose with #if __has_include(<{}>), which ROCm has from {}",
                moved.new, moved.first_with_new
            )
        } else {
            format!("include {}", include.spell(moved.new))
        };
        let fix = if has_own || may_be_nccls || moved.kind == Kind::Private {
            None
        } else if needs_guard {
            // Where two old names share a new one, the first lasted until the new one came.
            let fallback = Header::named(moved.new).map_or(moved.old, |new| new.moved.old);
            Some(fix::guard(self.source, include, moved.new, fallback))
        } else {
            Some(fix::rename(include, moved.new))
        };
        let (name, releases) = (include.spell(include.name), self.range.describe(broken));
        Some(Finding {
            offset: include.directive.start,
            rule: if header.is_old { Rule::OldPath } else { Rule::NewPath },
            level,
            message: format!("{name} is not found on ROCm {releases}{doubt}"),
            cure,
            releases: self.range.series_in(broken),
            fix,
        })
    }
}

/// The index and true reach of each include of `rocm_version.h`. `ROCM_VERSION_MAJOR` cannot guard
/// the header that defines it, so the file is traced again without that macro.
fn version_header_reaches(
    directives: &[Directive],
    reaches: &[Reach],
    range: &Range,
) -> Result<Vec<(usize, Reach)>, TooDeepAt> {
    let is_version_header = |index: &usize| {
        Include::of(&directives[*index])
            .is_some_and(|include| include.name.ends_with("rocm_version.h"))
    };
    let includes: Vec<usize> = (0..directives.len()).filter(is_version_header).collect();
    let Some(&last) = includes.last() else { return Ok(Vec::new()) };
    // Once no release is left for a later branch, each has had its include.
    let included_at = includes.iter().copied().find(|index| reaches[*index].left == 0);
    let traced = branches::trace_with_version_header_at(
        &directives[..=last],
        range,
        included_at.unwrap_or(last),
    )?;
    Ok(includes.into_iter().map(|index| (index, traced[index])).collect())
}

#[cfg(test)]
mod tests {
    use super::super::quick_look::may_have_findings;
    use super::*;
    use crate::diagnose::header_moves::Series;

    /// Each finding's releases, for ROCm 5.5 to 6.1.
    fn broken(source: &str) -> String {
        let range = Range::new(Series(5, 5), Some(Series(6, 1))).unwrap();
        let file = SourceFile::read(source.as_bytes(), &range).unwrap();
        let findings = file.check(&|_| Ok(OwnHeader::Absent)).unwrap();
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
                "#ifndef ONCE\n#define ONCE\n#if {condition}\n\
                 #include <rocm-core/rocm_version.h>\n#else\n#include <rocm_version.h>\n#endif\n#endif"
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
