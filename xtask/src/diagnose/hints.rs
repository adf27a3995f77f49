//! The cures for known failures. `cures.tsv` has the tools' words, and this file the cures that depend on more.

use std::env::consts::ARCH;
use std::path::Path;
use std::sync::LazyLock;

use super::header_moves::{Header, MoveKind, Series};
use super::packages::{known_cure, package_cure};
use super::pattern::{captures, longest_literal};
use super::removed_names::{Removal, RemovalKind};
use crate::base::text::{join, quote};
use crate::base::variables::variable;
use crate::base::version::Version;
use crate::base::{files, paths};

/// What is known of the failed command keeps a hint from offering a cure that cannot be applied.
#[derive(Default)]
pub struct Circumstances<'a> {
    pub jobs: Option<usize>,
    pub gpu_targets: Option<usize>,
    pub rocm: Option<&'a Path>,
    pub rocm_version: Option<Version>,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    AnyLine,
    Cause,
}

struct Rule {
    place: Place,
    patterns: Vec<&'static str>,
    cure: &'static str,
}

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let rule = |row: &'static str| {
        let [place, patterns, cure] = row.split('\t').collect::<Vec<_>>()[..] else { return None };
        let place = if place == "cause" { Place::Cause } else { Place::AnyLine };
        Some(Rule { place, patterns: patterns.split(" | ").collect(), cure })
    };
    include_str!("cures.tsv").lines().filter(|row| !row.starts_with('#')).filter_map(rule).collect()
});

/// The compiler gets the flags in these variables for the GPU too.
const FLAG_VARIABLES: [&str; 5] =
    ["CXXFLAGS", "CFLAGS", "HIPFLAGS", "LDFLAGS", "HIPCC_COMPILE_FLAGS_APPEND"];

pub fn needles() -> impl Iterator<Item = &'static str> {
    let rules = RULES.iter().filter(|rule| rule.place == Place::AnyLine);
    rules.flat_map(|rule| &rule.patterns).map(|pattern| longest_literal(pattern))
}

pub fn for_line(line: &str, circumstances: &Circumstances) -> Option<String> {
    first_cure(Place::AnyLine, line, circumstances)
}

/// CMake wraps its messages, so the lines are read as one.
pub fn for_cause(lines: &[String], circumstances: &Circumstances) -> Option<String> {
    let text = join(lines.iter().flat_map(|line| line.split_whitespace()), " ");
    first_cure(Place::Cause, &text, circumstances)
}

/// The cure for a failure that is foreseen, and that would print `words`.
pub fn cure_for(words: &str) -> String {
    for_line(words, &Circumstances::default()).unwrap_or_default()
}

fn first_cure(place: Place, text: &str, circumstances: &Circumstances) -> Option<String> {
    RULES.iter().filter(|rule| rule.place == place).find_map(|rule| {
        let parts = rule.patterns.iter().find_map(|pattern| captures(pattern, text))?;
        let fill = |cure: &str| {
            let numbered = parts.iter().zip(1..);
            numbered
                .fold(cure.to_owned(), |cure, (part, at)| cure.replace(&format!("{{{at}}}"), part))
        };
        let (function, argument) = rule.cure.split_once(' ').unwrap_or((rule.cure, ""));
        match function {
            "@memory" if text.contains("HIP out of") || text.contains("CUDA out of") => None,
            "@memory" => Some(memory_cure(circumstances)),
            "@cxx_library" => Some(cxx_library_cure(Path::new("/usr/lib/gcc"))),
            "@header" => header_cure(&fill(argument), circumstances),
            "@removed_name" => removed_name(text),
            // A name with a directory is the project's own.
            "@package" if fill(argument).contains('/') => None,
            "@package" => Some(package_cure(&fill(argument))),
            "@users_flag" => users_flag(text),
            "@newer_cmake" => Version::find(text).map(|needed| {
                format!("this CMake is too old; `pip install 'cmake>={needed}'` gives a newer one")
            }),
            "@download" => Some(download_cure(text)),
            "@named_library" => Some(fill(argument))
                .filter(|path| path.contains(".so") || path.ends_with(".a"))
                .and_then(|path| named_path(&path)),
            "@named_path" => named_path(&fill(argument)),
            _ => Some(fill(rule.cure)),
        }
    })
}

/// Finds the flag that an error names among the user's variables. clang may leave out its `-f` or `-m`.
fn users_flag(line: &str) -> Option<String> {
    let rejected = line.split_once("error: ")?.1.split(['\'', '‘', '’']).skip(1).step_by(2);
    let stem = |flag: &str| flag.trim_start_matches('-').split('=').next().map(str::to_owned);
    let rejected: Vec<_> = rejected.filter_map(stem).collect();
    let is_named = |flag: &String| {
        let own = stem(flag).filter(|_| flag.starts_with('-')).unwrap_or_default();
        let forms = [Some(own.as_str()), own.strip_prefix(['f', 'm'])];
        !own.is_empty() && rejected.iter().any(|name| forms.contains(&Some(name)))
    };
    FLAG_VARIABLES.into_iter().find_map(|name| {
        let flag = shlex::split(&variable(name)?)?.into_iter().find(is_named)?;
        Some(format!(
            "{name} has {flag}, which the compiler rejects; take it out, or if it is for the host alone, \
             put -Xarch_host before it"
        ))
    })
}

/// A relative path is the build's own, and no package's.
fn named_path(path: &str) -> Option<String> {
    path.starts_with('/').then(|| {
        format!(
            "an installed package names {path}, which is not there; install the package that has it, \
             or if ROCm was moved, link its old place to the new one"
        )
    })
}

pub fn memory_cure(circumstances: &Circumstances) -> String {
    let mut cures = Vec::new();
    if circumstances.jobs != Some(1) {
        cures.push("a lower -j");
    }
    if circumstances.gpu_targets.is_none_or(|targets| targets > 1) {
        cures.push("fewer GPU targets");
    }
    cures.push("more memory or swap");
    format!(
        "a compiler or linker was killed or refused memory, so the machine probably ran out; \
         run the same command with {}",
        cures.join(", or ")
    )
}

/// `gcc_dir` holds a directory for each machine, and in that one for each GCC.
fn cxx_library_cure(gcc_dir: &Path) -> String {
    let mut installed = files::matching(gcc_dir, &format!("{ARCH}-*/*/crtbegin.o"));
    installed.sort_by_key(|file| Version::find(&paths::name_of(file.parent().unwrap_or(file))));
    let dirs = || installed.iter().rev().filter_map(|file| file.parent());
    let has_library = |dir: &&Path| dir.join("libstdc++.so").exists();
    let Some(number) = dirs().next().filter(|newest| !has_library(newest)).map(paths::name_of)
    else {
        return "clang takes its C++ library from a GCC that has none; `hipcc -v` names the GCC, \
                so install libstdc++-VERSION-dev or libstdc++-devel for it"
            .to_owned();
    };
    let other_way = dirs().find(has_library).map(|whole| {
        format!(", or from clang 16 on `export CXXFLAGS=--gcc-install-dir={}`", quote(whole))
    });
    format!(
        "clang takes its C++ library from the newest GCC, and GCC {number} has none; \
         install libstdc++-{number}-dev (libstdc++-devel on other systems){}",
        other_way.unwrap_or_default()
    )
}

fn download_cure(line: &str) -> String {
    const WITHOUT_IT: [(&str, &str); 3] = [
        ("googletest", "install GoogleTest (libgtest-dev) and leave out -d"),
        ("rocm-cmake", "install rocm-cmake"),
        (
            "sqlite",
            "install libsqlite3-dev and add `--cmake-options -DSQLITE_USE_SYSTEM_PACKAGE=ON`",
        ),
    ];
    match WITHOUT_IT.iter().find(|(name, _)| line.contains(name)) {
        Some((name, cure)) => format!("the build could not fetch {name}; to do without the download, {cure}"),
        None => "a download failed; check its address and the network, and behind a proxy set https_proxy".to_owned(),
    }
}

/// Compilers quote the name that they miss first, and the structure or namespace beside it.
fn removed_name(line: &str) -> Option<String> {
    let message = line.split_once("error: ")?.1.split("; did you mean").next()?;
    let mut quoted = message.split(['\'', '‘', '’']).skip(1).step_by(2);
    let (name, removal) = quoted.find_map(|name| Some((name, Removal::named(name)?)))?;
    let is_gone = !matches!(removal.kind, RemovalKind::Constant | RemovalKind::Switch);
    let is_rocms = message.contains(removal.scope) && removal.kind != RemovalKind::ComputeType;
    (is_gone && is_rocms).then(|| {
        format!(
            "from ROCm {} on, {name} is not there; use {}, and `cargo xtask check headers` finds its other uses",
            removal.gone,
            removal.replacement_for(name)
        )
    })
}

/// Gives the cure for a header that was not found, if ROCm has ever moved it.
pub fn header_cure(missing: &str, circumstances: &Circumstances) -> Option<String> {
    let Header { moved, is_old } = Header::named(missing)?;
    let (other, component) = (if is_old { moved.new } else { moved.old }, moved.component);
    let (came, gone) = (moved.first_with_new, moved.first_without_old);
    let rewrite = format!(
        "from ROCm {gone} on, {missing} is only found as {other}; `cargo xtask check headers --fix` rewrites the include"
    );
    let include = match (moved.kind, circumstances.rocm) {
        (MoveKind::Added, _) => {
            return Some(format!(
                "{missing} comes with {component} from ROCm {came} on; set ROCM_PATH to such a ROCm"
            ));
        }
        (MoveKind::Removed, _) => {
            return Some(format!("ROCm {gone} removed {missing}; use what {other} has"));
        }
        (MoveKind::Private, _) => {
            return Some(format!("{missing} is internal to HIP; use its public headers"));
        }
        (_, Some(root)) => root.join("include"),
        (_, None) if is_old => return Some(rewrite),
        (_, None) => {
            return Some(format!(
                "{missing} comes with ROCm's {component}, and an older ROCm calls it {other}"
            ));
        }
    };
    let wanted = include.join(missing);
    let make_room = format!("mkdir -p {}", quote(wanted.parent().unwrap_or(&include)));
    let version = circumstances.rocm_version.as_ref();
    Some(match (is_old, include.join(other).exists(), version) {
        (true, true, _) => rewrite,
        (false, true, _) => format!(
            "this ROCm has that header as {}; `{make_room} && ln -s {} {}` gives it the other name too",
            include.join(other).display(),
            quote(include.join(other)),
            quote(&wanted)
        ),
        // Not every distribution has a package for this header, which only states the version.
        (_, false, Some(version)) if missing.ends_with("rocm_version.h") => {
            let [major, minor, patch] = [0, 1, 2].map(|at| version.parts().get(at).unwrap_or(&0));
            let macros = format!(
                "VERSION_MAJOR\\ {major} VERSION_MINOR\\ {minor} VERSION_PATCH\\ {patch} 'BUILD_INFO \"{major}.{minor}.{patch}\"'"
            );
            format!(
                "this ROCm lacks {missing}, which AMD's {component} has; as the owner of ROCm, write it with \
                 `{make_room} && printf '#define ROCM_%s\\n' {macros} > {}`",
                quote(&wanted)
            )
        }
        (_, false, _) => {
            let install = known_cure(component).unwrap_or(format!("install ROCm's {component}"));
            let is_too_new = is_old && version.is_some_and(|version| Series::from(version) >= gone);
            let then = if is_too_new { format!("; then, {rewrite}") } else { String::new() };
            format!("{} has neither {missing} nor {other}; {install}{then}", include.display())
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::scratch::tree;

    #[test]
    fn a_name_that_rocm_removed_is_explained_in_each_compilers_words() {
        let cure =
            |said: &str| for_line(&format!("a.cpp:1:2: error: {said}"), &Circumstances::default());
        for (said, instead) in [
            ("no member named 'gcnArch' in 'hipDeviceProp_tR0600'", "gcnArchName"),
            ("‘struct hipPointerAttribute_t’ has no member named ‘memoryType’", "use type"),
            (
                "unknown type name 'hipblasDatatype_t'; did you mean 'hipblasDiagType_t'?",
                "hipDataType",
            ),
            ("‘hipblasCgemm_v2’ was not declared in this scope", "use hipblasCgemm,"),
            ("use of undeclared identifier '__AMDGCN_WAVEFRONT_SIZE'", "warpSize"),
            ("'rocprim/detail/radix_sort.hpp' file not found", "type_traits.hpp"),
            ("'hip/hip_fp8.h' file not found", "from ROCm 6.2 on"),
        ] {
            assert!(cure(said).is_some_and(|cure| cure.contains(instead)), "{said}");
        }
        assert_eq!(cure("no member named 'memoryType' in 'Mine'"), None);
        assert_eq!(cure("use of undeclared identifier 'warpSize'"), None);
    }

    #[test]
    fn every_row_is_whole_and_names_a_function_that_exists() {
        let rows = include_str!("cures.tsv").lines().filter(|row| !row.starts_with('#'));
        assert_eq!(rows.count(), RULES.len());
        for rule in RULES.iter() {
            for pattern in &rule.patterns {
                let cure = first_cure(rule.place, &pattern.replace('*', "x"), &Default::default());
                assert!(!cure.unwrap_or_default().contains(['@', '{']), "{pattern}");
            }
        }
    }

    #[test]
    fn the_gcc_that_lacks_its_library_is_named_with_one_that_has_it() {
        let files = ["9/crtbegin.o", "9/libstdc++.so", "12/crtbegin.o"]
            .map(|file| format!("{ARCH}-linux/{file}"));
        let gcc = tree(&[
            (&files[0], ""),
            (&files[1], ""),
            (&files[2], ""),
            ("arm-none-eabi/13/crtbegin.o", ""),
        ]);
        let cure = cxx_library_cure(gcc.path());
        assert!(cure.contains("install libstdc++-12-dev") && cure.ends_with("-linux/9`"), "{cure}");
    }
}
