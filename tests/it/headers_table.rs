//! The tables of `check headers`, against a real compiler and real headers.
//!
//! `ROCM_HEADERS` names a further include directory, with the libraries' headers or another release's.

use std::collections::BTreeSet;

use crate::quick::headers::places;
use crate::support::Sandbox;

const NAMES: &str = include_str!("../../xtask/src/diagnose/removed_names.tsv");
const HEADERS: &str = include_str!("../../xtask/src/diagnose/header_moves.tsv");
const COMPONENTS: [(&str, &str); 6] = [
    ("HIP", "hip/hip_runtime.h"),
    ("hipBLAS", "hipblas/hipblas.h"),
    ("rocBLAS", "rocblas/rocblas.h"),
    ("rocSPARSE", "rocsparse/rocsparse.h"),
    ("rocPRIM", "rocprim/rocprim.hpp"),
    ("hipCUB", "hipcub/hipcub.hpp"),
];

fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.lines().filter(|row| !row.starts_with('#')).map(|row| row.split('\t').collect())
}

fn series(text: &str) -> Vec<u32> {
    text.split('.').filter_map(|part| part.parse().ok()).collect()
}

/// Writes code that compiles only if the name is what it used to be.
fn probe(kind: &str, name: &str, number: usize) -> Option<String> {
    let name = name.replace("sp*", "spmv").replace("hipblas*", "hipblasCgemv").replace('*', "s");
    let function = format!("__device__ void probe{number}");
    Some(match (kind, name.split_once("::")) {
        ("field" | "common-field", Some((owner, field))) => {
            format!("{function}({owner} a) {{ a.{field}; }}")
        }
        ("constant", _) => format!("{function}() {{ constexpr int a = {name}; }}"),
        ("compute-type", _) => format!("{function}() {{ Compute compute = {name}; }}"),
        // A switch changes nothing that a compiler could reject.
        ("switch", _) => return None,
        _ if name.starts_with("__") || name.starts_with("ROCPRIM") => {
            format!("{function}() {{ {name}; }}")
        }
        _ if name.starts_with("HIPCUB") => format!("{function}() {{ {name}(1, 2); }}"),
        _ => format!("using ::{name};"),
    })
}

#[test]
fn the_check_reports_exactly_the_rows_that_the_compiler_rejects() {
    let repo = Sandbox::new();
    let more = std::env::var("ROCM_HEADERS").map_or(String::new(), |dir| format!("-I{dir}"));
    let compile = |file: &str, how: &str| {
        let flags = "-std=c++17 -w -ferror-limit=0 --offload-arch=gfx90a --cuda-host-only -DROCBLAS_BETA_FEATURES_API";
        repo.bash(&format!("hipcc {flags} {more} {how} -c {file}")).output()
    };
    let present = COMPONENTS
        .map(|(name, header)| format!("#if __has_include(<{header}>)\nhas {name}\n#endif\n"));
    repo.write(
        "ask.hip",
        present.concat()
            + "#include <hip/hip_version.h>\nrelease HIP_VERSION_MAJOR HIP_VERSION_MINOR",
    );
    let said = compile("ask.hip", "-E -o -");
    let release =
        said.lines().find_map(|line| line.strip_prefix("release ")).unwrap().replace(' ', ".");
    let components: Vec<_> =
        COMPONENTS.iter().filter(|(name, _)| said.contains(&format!("\nhas {name}\n"))).collect();
    assert_eq!(components.len() == COMPONENTS.len(), !more.is_empty(), "{components:?}");
    let is_there = |component: &str| components.iter().any(|(name, _)| *name == component);

    let mut lines: Vec<String> =
        components.iter().map(|(_, header)| format!("#include <{header}>")).collect();
    if is_there("hipBLAS") {
        lines
            .push("template <class... A, class R> std::tuple<A...> arguments(R (*)(A...));".into());
        lines.push(
            "using Compute = std::tuple_element_t<17, decltype(arguments(hipblasGemmEx))>;".into(),
        );
    }
    let first_probe = lines.len() + 1;
    for row in rows(NAMES).filter(|row| is_there(row[2]) && series(row[3]) <= series(&release)) {
        for name in row[0].split(',') {
            lines.extend(probe(row[1], name, lines.len()));
        }
    }
    repo.write("names.hip", lines.join("\n"));
    let said = compile("names.hip", "-fsyntax-only -include cstring");
    let errors = said.lines().filter(|line| line.contains("error: ") && line.contains(".h"));
    let rejected: BTreeSet<usize> = errors
        .map(|line| {
            line.strip_prefix("names.hip:").expect(line).split(':').next().unwrap().parse().unwrap()
        })
        .collect();
    let range = format!("--min-rocm {release} --max-rocm {release}");
    let line_of =
        |place: &String| place.split([':', ' ']).nth(1).unwrap().parse::<usize>().unwrap();
    let reported: BTreeSet<usize> =
        places(&repo, &format!("{range} names.hip")).iter().map(line_of).collect();
    let disputed: Vec<_> =
        rejected.symmetric_difference(&reported).map(|line| &lines[line - 1]).collect();
    assert!(disputed.is_empty(), "on {release}: {disputed:#?}\n{said}");
    // Before 7.0 every probe compiles on some toolchain; this shows that the check can fail them all.
    assert_eq!(places(&repo, "names.hip").len(), lines.len() + 1 - first_probe);

    let changed =
        rows(HEADERS).filter(|row| matches!(row[5], "added" | "removed") && is_there(row[2]));
    let names: Vec<&str> =
        changed.map(|row| if row[5] == "added" { row[1] } else { row[0] }).collect();
    for name in &names {
        repo.write("one.hip", format!("#include <{name}>"));
        repo.write("ask.hip", format!("#if !__has_include(<{name}>)\nit lacks it\n#endif"));
        let is_reported = !places(&repo, &format!("{range} one.hip")).is_empty();
        assert_eq!(
            is_reported,
            compile("ask.hip", "-E -o -").contains("it lacks it"),
            "{name} on {release}"
        );
    }
    println!(
        "ROCm {release}: {} names, {} of them gone; {} headers",
        lines.len() + 1 - first_probe,
        rejected.len(),
        names.len()
    );
}
