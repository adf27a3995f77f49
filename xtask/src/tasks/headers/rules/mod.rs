//! Applying every rule to one source file.

pub mod build_files;
pub mod declarations;
pub mod finding;
pub mod fix;
mod includes;
mod names;
pub mod platform_macros;
pub mod prefilter;
pub mod search_path;
pub mod source_file;
pub mod suppressions;
mod warps;

use anyhow::Result;

use self::finding::HeaderFinding;
use self::platform_macros::PlatformTests;
use self::source_file::SourceFile;
use crate::base::annotation::Level;

pub fn check(file: &SourceFile) -> Result<Vec<HeaderFinding>> {
    let mut findings = check_platform_tests(file)?;
    findings.extend(includes::check(file)?);
    findings.extend(names::check(file)?);
    findings.extend(warps::check(file)?);
    findings.sort_by_key(|finding| finding.offset);
    Ok(findings)
}

fn check_platform_tests(file: &SourceFile) -> Result<Vec<HeaderFinding>> {
    let mut tests = PlatformTests::new(file.build.range);
    for (index, directive) in file.directives.iter().enumerate() {
        tests.follow(directive, || {
            if file.is_silenced(directive) { 0 } else { file.releases_reading(index) }
        });
    }
    let mut findings = Vec::new();
    for (platform, mut finding) in tests.finish() {
        if file.build.defines.contains_key(platform.old_macro) {
            continue;
        }
        if (file.build.declares)(platform.old_macro)? {
            finding.level = Level::Warning;
            finding.message += ", unless this project's own definition of it reaches here";
        }
        findings.push(finding);
    }
    Ok(findings)
}

#[cfg(test)]
mod tests {
    use super::prefilter::may_have_findings;
    use super::search_path::IncludePath;
    use super::source_file::{BuildFacts, OwnHeader};
    use super::*;
    use crate::base::{property, text};
    use crate::diagnose::header_moves::Series;
    use crate::tasks::headers::preprocessor::branches::Defines;
    use crate::tasks::headers::releases::RocmRange;

    fn findings(source: &str, oldest: Series, newest: Series) -> Vec<HeaderFinding> {
        let range = &RocmRange::new(oldest, Some(newest)).unwrap();
        let build = BuildFacts {
            range,
            is_oldest_stated: true,
            defines: &Defines::new(),
            search_path: &IncludePath::default(),
            own_header: &|_| Ok(OwnHeader::Absent),
            declares: &|_| Ok(false),
            build_files_show: &|_| Ok(false),
            platform: None,
        };
        let findings = check(&SourceFile::read(source.as_bytes(), &build).unwrap()).unwrap();
        assert!(findings.is_empty() || may_have_findings(source.as_bytes(), range), "{source:?}");
        findings
    }

    /// Lists each finding's releases, for ROCm 5.5 to 6.1.
    fn broken(source: &str) -> String {
        let findings = findings(source, Series(5, 5), Series(6, 1));
        text::join(findings.iter().map(|finding| finding.releases.join(",")), " ")
    }

    fn levels(source: &str) -> String {
        let findings = findings(source, Series(5, 7), Series(10, 0));
        text::join(findings.iter().map(|finding| finding.level.word()), " ")
    }

    fn fixed(source: &str, oldest: Series) -> String {
        let findings = findings(source, oldest, Series(7, 2));
        let safe = findings.iter().filter_map(|finding| finding.fix_to_make(false));
        String::from_utf8(fix::apply(source.as_bytes(), safe)).unwrap()
    }

    #[test]
    fn only_a_use_of_rocms_own_name_is_an_error() {
        for (source, expected) in [
            ("void f(const hipblasDatatype_t);", "error"),
            ("#define TYPE hipblasDatatype_t\n#else\nrocblas_gemm_ex3(a);", "error error"),
            ("// hipblasDatatype_t\nputs(\"hipblasDatatype_t\"); R\"(warpSize rocblas_f8)\"", ""),
            ("#error hipblasDatatype_t\n#undef rocblas_f8\nmy_hipblasDatatype_t a;", ""),
            ("typedef hipDataType hipblasDatatype_t; hipblasDatatype_t a;", ""),
            ("using hipblasComplex = float2; hipblasComplex a;", ""),
            ("#define hipblasCgemm_v2 hipblasCgemm\nhipblasCgemm_v2(a);", ""),
            ("enum { rocblas_f8, rocblas_bf8 }; f(rocblas_f8, rocblas_bf8);", ""),
            ("mine::hipblasComplex a; a.rocblas_f8 = warp_size();", ""),
            ("::rocprim::warp_size(); hipcub::CountingInputIterator<int> a;", "error warning"),
            (
                "hipDeviceProp_t a, *b; f(a.gcnArch, b->gcnArch, g()->gcnArch);",
                "error error warning",
            ),
            ("hipDeviceProp_t a; struct Mine { int gcnArch; } b; a.gcnArch; b.gcnArch;", "error"),
            ("int gcnArch = 0; f(gcnArch); Vulkan a; a.memoryType; b.memoryType;", ""),
            (
                "hipPointerAttribute_t a; a.memoryType; for (auto& a : b) a.memoryType;",
                "warning warning",
            ),
            ("constexpr int a = 2 * warpSize; __shared__ int b[warpSize];", "warning warning"),
            ("int a = warpSize; constexpr int b = c.warpSize; if constexpr (d) f(warpSize);", ""),
            ("template <int warpSize> void f() { static_assert(warpSize > 1); }", ""),
            ("auto computeType = HIPBLAS_R_32F; auto matrixType = HIPBLAS_R_32F;", "warning"),
            ("hipPointerAttribute_t a; void f(Box<int> a) { a.memoryType; }", "warning"),
            ("typedef int (*hipblasCgemm_v2)(int); static int *hipblasMine_v2(int);", ""),
            (
                "typedef struct {} hipblasComplex, *P; struct rocblas_f8; template <class rocblas_bf8>",
                "",
            ),
            ("static ::hipblasDatatype_t a;\n#define CALL API hipblasCgemm_v2(a)", "error error"),
            (
                "#ifdef HAVE_COMPLEX\nhipblasComplex a;\n#endif\n#if HAVE_HIP\nrocblas_f8 b;",
                "warning error",
            ),
            ("#ifndef __HIP_PLATFORM_HCC__\n#ifndef __HIP_PLATFORM_AMD__\n#endif\n#endif", ""),
            ("hipGLGetDevices();", "warning"),
            ("#include <hip/hip_gl_interop.h>\nhipGLGetDevices();", ""),
            ("rocblas_f8 a; // rocm-headers: ignore", ""),
        ] {
            assert_eq!(levels(source), expected, "{source}");
        }
    }

    #[test]
    fn a_guarded_use_is_fine_and_a_guard_that_cannot_be_evaluated_gives_a_warning() {
        for (condition, expected) in [
            ("HIP_VERSION_MAJOR >= 7", ""),
            ("HIP_VERSION_MAJOR == 7", ""),
            ("ROCM_VERSION_MAJOR == 7", "error"),
            ("defined(USE_ROCM) && ROCM_VERSION >= 70000", ""),
            ("hipblasVersionMajor >= 3 || defined(HIPBLAS_V2)", ""),
            ("defined(HIPBLAS_V2)", "warning"),
            ("MINE && ROCM_VERSION >= 70000", "warning"),
            ("MY_HIP_VERSION_AT_LEAST(7, 0)", "warning"),
            ("HAS_NEW_TYPES", "warning"),
            ("HIP_VERSION_MAJOR >= 8", "error"),
        ] {
            let source =
                format!("#if {condition}\nhipDataType a;\n#else\nhipblasDatatype_t a;\n#endif");
            assert_eq!(levels(&source), expected, "{condition}");
        }
        for (source, expected) in [
            ("#ifdef FEATURE\nhipblasDatatype_t a; hipDataType b;\n#endif", "error"),
            ("#if A && hipblasVersionMajor\n#elifndef HIPBLAS_V2\n#endif", "warning"),
            ("#ifdef WAVE\nf(WAVE);\n#endif", ""),
            ("#if defined(WAVE) && WAVE == 64\n#endif", ""),
            ("#ifndef WAVE\n#define WAVE 64\n#endif\nf(WAVE);", ""),
            ("#if A\n#elif WAVE == 64\n#endif\nf(WAVE);", "error error"),
            ("#if __has_include(<hip/hip_fp8.h>)\n#include <hip/hip_fp8.h>\n#endif", ""),
            ("#include <hip/hip_fp8.h>\n#include <rocprim/detail/radix_sort.hpp>", "error error"),
        ] {
            assert_eq!(
                levels(&source.replace("WAVE", "__AMDGCN_WAVEFRONT_SIZE")),
                expected,
                "{source}"
            );
        }
    }

    #[test]
    fn a_fix_is_made_only_if_it_is_right_for_the_whole_range() {
        let whole = |text: &str| {
            text.replace("OLD", "__HIP_PLATFORM_HCC__").replace("NEW", "__HIP_PLATFORM_AMD__")
        };
        for (source, oldest, expected) in [
            ("#ifdef OLD // a", Series(5, 7), "#if defined(OLD) || defined(NEW) // a"),
            ("# ifndef \\\nOLD", Series(5, 7), "# if !defined(OLD) && !defined(NEW)"),
            ("#if defined OLD", Series(5, 7), "#if defined(OLD) || defined(NEW)"),
            ("#if A && !defined ( OLD )", Series(5, 7), "#if A && !(defined(OLD) || defined(NEW))"),
            ("#ifndef OLD", Series(6, 0), "#ifndef NEW"),
            ("#if OLD", Series(6, 0), "#if OLD"),
            (
                "hipPointerAttribute_t a; a.memoryType;",
                Series(5, 5),
                "hipPointerAttribute_t a; a.type;",
            ),
            (
                "hipPointerAttribute_t a; a.memoryType;",
                Series(5, 4),
                "hipPointerAttribute_t a; a.memoryType;",
            ),
            (
                "hipPointerAttribute_t a; b.memoryType;",
                Series(6, 0),
                "hipPointerAttribute_t a; b.memoryType;",
            ),
            ("hipDeviceProp_t a; a.gcnArch;", Series(6, 0), "hipDeviceProp_t a; a.gcnArch;"),
            ("hipblasCgemm_v2_64(a);", Series(7, 0), "hipblasCgemm_64(a);"),
            ("hipblasCgemm_v2(a);", Series(6, 4), "hipblasCgemm_v2(a);"),
        ] {
            assert_eq!(fixed(&whole(source), oldest), whole(expected));
        }
    }

    #[test]
    fn guards_are_evaluated_for_each_release() {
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
            ("USE_ROCM && ROCM_VERSION >= 60000", ""),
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
    fn any_text_is_checked_without_a_panic_and_never_missed_by_the_prefilter() {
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
            "hipDeviceProp_t ",
            ".gcnArch",
            "defined",
            "::",
            "rocblas_gemm_ext2",
            ";",
        ];
        let mut changed = 0;
        property::check(property::texts(PIECES, 14), |source| {
            changed += usize::from(fixed(&source, Series(5, 5)) != source);
        });
        assert!(changed > 100);
    }
}
