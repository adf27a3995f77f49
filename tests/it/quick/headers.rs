use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::support::Sandbox;

const OLD: &str = "#include <hipblas.h>\n";

pub fn places(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let found: Value = serde_json::from_str(
        &sandbox.xtask(&format!("check headers --format json {arguments}")).stdout,
    )
    .unwrap();
    let place = |finding: &Value| {
        format!(
            "{}:{} {}",
            finding["file"].as_str().unwrap(),
            finding["line"],
            finding["level"].as_str().unwrap()
        )
    };
    found["findings"].as_array().unwrap().iter().map(place).collect()
}

#[test]
fn each_finding_has_its_place_its_releases_and_its_cure() {
    let repo = Sandbox::new();
    let silenced = "#include <rccl.h> // rocm-headers: ignore\n";
    repo.write("a.HIP", format!("\n{OLD}#include <rocm-core/rocm_version.h>\n{silenced}"));
    let run = repo.xtask("check headers --min-rocm 5.4").exits(1);
    run.prints(
        "a.HIP:2: error: <hipblas.h> is not found on ROCm 6.0 and later; \
         include <hipblas/hipblas.h>\n",
    )
    .prints(
        "a.HIP:3: error: <rocm-core/rocm_version.h> is not found on ROCm 5.4 to 5.6; \
             choose with #if __has_include",
    )
    .never_says("rccl");
    repo.xtask("check headers --max-rocm 5.7").succeeds();
    repo.write("a.HIP", "#include <hsa.h>")
        .write("CMakeLists.txt", "include_directories(${ROCM_PATH}/hip/include)");
    repo.xtask("check headers")
        .succeeds()
        .prints("a.HIP:1: warning")
        .prints("CMakeLists.txt:1: warning");
}

#[test]
fn a_projects_own_header_is_no_error() {
    let repo = Sandbox::new();
    repo.write("lib/include/rocblas.h", "")
        .write("lib/src/a.c", "#include \"rocblas.h\"\n#include <rocblas.h>\n");
    repo.write(
        "samples/b.c",
        "#include \"rocblas.h\"\n#include \"hipblas.h\"\n#include <nccl_net.h>",
    )
    .write("net/nccl_net.h", "");
    repo.write("wrap/rccl.h", "#include <rccl.h>");
    assert_eq!(
        places(&repo, ""),
        ["samples/b.c:1 warning", "samples/b.c:2 error", "wrap/rccl.h:1 error"]
    );
    repo.xtask("check headers --fix").succeeds();
    assert!(
        repo.read("samples/b.c")
            .starts_with("#include \"rocblas.h\"\n#include \"hipblas/hipblas.h\"\n")
    );
}

#[test]
fn the_repositorys_file_sets_the_range_and_excludes_even_named_files() {
    let repo = Sandbox::new();
    repo.write(".rocm-headers", "# ours\r\nmin-rocm = 5.6\r\nexclude = vendor/, *.gen.h\r\n")
        .write("README.md", OLD);
    repo.write("vendor/a.c", OLD)
        .write("src/b.gen.h", OLD)
        .write("src/c.c", "#include <rocm-core/rocm_version.h>");
    assert_eq!(places(&repo, "vendor/a.c src/b.gen.h README.md src/c.c src"), ["src/c.c:1 error"]);
    repo.bash("cd src && $XTASK check headers").exits(1).prints("c.c:1");
    repo.xtask("check headers --min-rocm 5.7").succeeds();
    repo.xtask("check headers --min-rocm 6.1 --max-rocm 6.0").refuses("is empty");
    repo.xtask("check headers --min-rocm 57").refuses("major and minor");
    repo.xtask("check headers typo.c").refuses("typo.c");
    repo.write(".rocm-headers", "minrocm = 5.6")
        .xtask("check headers")
        .refuses(".rocm-headers:1: \"minrocm\" is no setting; did you mean min-rocm?");
}

#[test]
fn seeded_gitignores_leave_exactly_the_files_that_git_leaves() {
    let repo = Sandbox::new();
    repo.sh("git init -q");
    for dir in ["", "a/", "a/b/", "b/", "b/a/", ".h/"] {
        for name in ["x.c", "yy.cu", "#z.h"] {
            repo.write(&format!("{dir}{name}"), OLD);
        }
    }
    let patterns = [
        "a",
        "a/",
        "/a",
        "b/a",
        "*.c",
        "?.c",
        "/x.c",
        "a/*",
        "a/**",
        "**/b",
        "a/**/x.c",
        "[xy]*",
        "[^x]*.cu",
        "\\#z.h",
        "#z.h",
        "x.c  ",
        "y**.cu",
        "*/",
        "b/*.cu",
        "[[:alpha:]].c",
        "[![:lower:]]*",
    ];
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..80 {
        for file in [".gitignore", "a/.gitignore", ".git/info/exclude"] {
            let lines = (0..rng.usize(..4)).map(|_| {
                format!(
                    "{}{}\n",
                    if rng.u8(..3) == 0 { "!" } else { "" },
                    patterns[rng.usize(..patterns.len())]
                )
            });
            repo.write(file, lines.collect::<String>());
        }
        let ours: Vec<String> =
            places(&repo, "").iter().map(|place| place.replace(":1 error", "")).collect();
        let gits = repo.sh(
            "git ls-files --others --exclude-standard | grep -v gitignore | LC_ALL=C sort || true",
        );
        assert_eq!(
            ours.join("\n"),
            gits,
            "{}",
            repo.sh("tail .gitignore a/.gitignore .git/info/exclude")
        );
        let walked = repo.bash("PATH=/nowhere $XTASK check headers").stdout;
        let walked: Vec<_> = walked.lines().filter_map(|line| line.split(':').next()).collect();
        assert_eq!(walked.join("\n"), gits, "without git");
    }
}

#[test]
fn in_a_checkout_git_says_which_files_count() {
    let repo = Sandbox::new();
    for file in ["tracked.gen.h", "loose.gen.h", "mine.c", "deleted.c", "new.c", "build/made.c"] {
        repo.write(file, OLD);
    }
    repo.write(".gitignore", "*.gen.h\nbuild/\n").write("../personal", "mine.c\n");
    repo.sh("git init -q; git config core.excludesFile $PWD/../personal; ln -s new.c link.c
        git add -f tracked.gen.h deleted.c link.c; rm deleted.c; cp new.c $'caf\\xe9.c'");
    let expected = ["caf\u{fffd}.c:1 error", "new.c:1 error", "tracked.gen.h:1 error"];
    assert_eq!(places(&repo, ""), expected);
    assert_eq!(places(&repo, "build mine.c"), ["build/made.c:1 error", "mine.c:1 error"]);

    // Git gives a hook variables that name the hook's repository, which may not be the one checked.
    repo.sh("git init -q ../other");
    let other = repo.top.join("other/.git");
    let repo = repo.with("GIT_DIR", &other).with("GIT_INDEX_FILE", other.join("index"));
    assert_eq!(places(&repo, ""), expected);
}

#[test]
fn a_walk_honours_the_excludes_file_that_git_would() {
    let repo = Sandbox::new();
    let config = repo.top.join("gitconfig");
    let repo = repo.with("GIT_CONFIG_GLOBAL", config);
    repo.write("build/a.c", OLD).write("build/b.c", OLD);
    repo.write("../users", "/build/a.c\n").write("../checkouts", "b.c\n");
    repo.sh("git init -q; git config --global core.excludesFile $PWD/../users");
    assert_eq!(repo.sh("git ls-files --others --exclude-standard"), "build/b.c");
    let without_git = repo.bash("cd build; PATH=/nowhere $XTASK check headers").exits(1);
    without_git.prints("b.c:1: error").never_says("a.c:1");

    // Git lists nothing in an ignored directory, so that is walked too.
    repo.write(".gitignore", "build/").sh("git config core.excludesFile ../checkouts");
    assert_eq!(places(&repo, "build"), ["build/a.c:1 error"]);
}

#[test]
fn submodules_and_other_nested_repositories_are_checked() {
    let repo = Sandbox::new();
    for dir in ["module", "copied", "gone", "excluded", "untracked"] {
        repo.write(&format!("top/{dir}/a.c"), OLD).write(&format!("top/{dir}/.gitignore"), "b.c");
        repo.sh(&format!("cd top/{dir}; cp a.c b.c; git init -q; git add -f .; git commit -qm a"));
    }
    repo.write(".rocm-headers", "exclude = excluded/");
    repo.sh("cd top; git init -q; git add module copied gone excluded; rm -rf gone copied/.git");
    let found = places(&repo, "").join(" ").replace(":1 error", "").replace("top/", "");
    assert_eq!(found, "copied/a.c module/a.c module/b.c untracked/a.c untracked/b.c");
    assert_eq!(places(&repo, "top/copied"), ["top/copied/a.c:1 error"]);
    repo.write("top/copied/src/c.c", OLD);
    assert_eq!(places(&repo, "top/copied/src"), ["top/copied/src/c.c:1 error"]);
}

#[test]
fn a_checkout_that_git_refuses_is_still_checked_with_a_warning() {
    let repo = Sandbox::new();
    repo.write("a.c", OLD).write("b.c", OLD).write(".gitignore", "b.c").sh("git init -q");
    repo.script("../bin/git", "echo 'fatal: detected dubious ownership' >&2; exit 128");
    let run = repo.xtask("check headers").exits(1);
    run.prints("a.c:1: error").says("dubious ownership").never_says("b.c");
}

#[test]
fn a_signal_while_git_lists_the_projects_headers_fixes_nothing() {
    let repo = Sandbox::new();
    repo.write("a.c", OLD).write("clean.c", "").sh("git init -q");
    repo.script("../bin/git", "kill -TERM $PPID; sleep 1");
    repo.xtask("check headers clean.c").succeeds();
    let run = repo.bash("$XTASK check headers --fix a.c || echo status $?");
    run.prints("status 143");
    assert_eq!(repo.read("a.c"), OLD);
}

#[test]
fn settings_and_ignore_files_that_cannot_be_read_are_errors() {
    let repo = Sandbox::new();
    repo.write("src/a.c", OLD).sh("ln -s .gitignore .gitignore");
    for setup in ["true", "git init -q"] {
        repo.sh(setup);
        repo.bash("! $XTASK check headers --fix").succeeds().says("cannot read");
    }
    repo.xtask("check headers src/a.c").exits(1).says("own headers may be overlooked");
    repo.sh("rm .gitignore; ln -s .rocm-headers src/.rocm-headers");
    repo.xtask("check headers --fix src").refuses("cannot read");
    assert_eq!(repo.read("src/a.c"), OLD);
}

#[test]
fn settings_may_have_a_byte_order_mark_or_a_latin_1_comment() {
    let repo = Sandbox::new();
    repo.write("7.c", OLD);
    let text = "\u{feff}exclude = [[:digit:]].c\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for settings in [text.as_bytes(), &utf16, b"# caf\xe9\nmax-rocm = 5.7"] {
        repo.write(".rocm-headers", settings).xtask("check headers").succeeds();
    }
    repo.write(".rocm-headers", &utf16[2..]).xtask("check headers").refuses(".rocm-headers:1");
}

#[test]
fn git_and_patch_make_of_a_diff_what_fix_makes() {
    let lines = [
        "#include <hipblas.h>",
        "#include <hipblas/hipblas.h>",
        "#include <rocm_version.h>",
        "#else",
        "#endif",
        "int a;",
        "",
    ];
    let repo = Sandbox::new();
    let mut rng = fastrand::Rng::with_seed(12);
    for number in 0..400 {
        let mut text = String::new();
        for _ in 0..rng.usize(1..20) {
            text += lines[rng.usize(..lines.len())];
            text += ["\n", "\n", "\r\n", "\r"][if number % 2 == 0 { 0 } else { rng.usize(..4) }];
        }
        repo.write(&format!("a b/{number}.c"), if rng.bool() { text.trim_end() } else { &text });
    }
    repo.sh("cp -r . ../by-git; cp -r . ../by-patch
        $XTASK check headers --min-rocm 5.6 --diff > ../patch || true
        $XTASK check headers --min-rocm 5.6 --fix
        (cd ../by-git; git apply ../patch); diff -r . ../by-git
        (cd ../by-patch; patch --binary -p1 < ../patch); diff -r . ../by-patch");
}

/// The preprocessor says which of these generated files break on which layout, before and after `--fix`.
#[test]
fn the_real_preprocessor_agrees_with_every_finding_and_accepts_every_fix() {
    let layouts = [
        ("5.1", 50100, &["hipblas.h", "rocm_version.h"][..]),
        ("5.6", 50600, &["hipblas.h", "hipblas/hipblas.h", "rocm_version.h"]),
        ("6.0", 60000, &["hipblas/hipblas.h", "rocm-core/rocm_version.h"]),
    ];
    let names = [
        "hipblas.h",
        "hipblas/hipblas.h",
        "rocm_version.h",
        "rocm-core/rocm_version.h",
        "hip\\\nblas.h",
    ];
    let spellings = [
        "#include <@>",
        " \t#  include\"@\" // why",
        "/* a */ # /* b\n */ include <@> /* c\n */",
        "#inc\\\nlude \\ \n<@>",
        "%:include <@>",
    ];
    let settings = [
        "@",
        "@",
        "/*\n@\n*/",
        "// x \\\n@",
        "auto s = R\"x()\"\n@\n)x\";",
        "int n = 1'000; /*'\n#include <hipblas.h>\n*/\n@",
        "char c = '\"'; auto s = \"/*\\\"\";\n@",
        "#if 0\ndon't\n@\n#endif",
        "#if ROCM_VERSION >= 60000\n@\n#endif",
        "#if ROCM_VERSION < 50200\n#elif !(ROCM_VERSION / 10000 == 6)\n@\n#endif",
        "#if __has_include(<hipblas.h>)\n#else\n@\n#endif",
    ];
    // HIP's own clang: GCC 12 passes over a missing header once `__has_include` has asked for it.
    let repo = Sandbox::new().with_amd_layout();
    let mut rng = fastrand::Rng::with_seed(2124);
    for number in 0..150 {
        let mut pick = |choices: &[&'static str]| choices[rng.usize(..choices.len())];
        let mut text = pick(&["", "\u{feff}"]).to_owned();
        for ending in ["\n", pick(&["", "\n"])] {
            let setting = pick(&settings);
            // Comments do not nest, and a continued one hides only one line.
            let spelling = if setting.starts_with('/') { spellings[0] } else { pick(&spellings) };
            text += &(setting.replace('@', &spelling.replace('@', pick(&names))) + ending);
        }
        repo.write(&format!("src/{number}.cpp"), text.replace('\n', pick(&["\n", "\r\n"])));
    }
    let broken_on = |series: &str, version: u32| {
        repo.sh(&format!(
            "for file in src/*; do
                ../rocm/bin/amdclang++ -std=c++17 -E -w -nostdinc -I ../{series} \
                    -DROCM_VERSION={version} $file >/dev/null 2>&1 || echo $file
            done | LC_ALL=C sort"
        ))
    };
    for (series, version, headers) in layouts {
        for header in headers {
            repo.write(&format!("../{series}/{header}"), "");
        }
        let mut ours: Vec<String> =
            places(&repo, &format!("--min-rocm {series} --max-rocm {series}"))
                .iter()
                .map(|place| place.split(':').next().unwrap().to_owned())
                .collect();
        ours.dedup();
        assert!(ours.len() > 10);
        let theirs = broken_on(series, version);
        let disputed = ours.iter().map(String::as_str).chain(theirs.lines()).find(|file| {
            ours.iter().any(|ours| ours == file) != theirs.lines().any(|theirs| theirs == *file)
        });
        assert_eq!(disputed.map(|file| repo.read(file)), None, "on {series}");
    }

    repo.sh("cp -r src ../before; $XTASK check headers --min-rocm 5.1 --diff > ../patch || true");
    repo.xtask("check headers --min-rocm 5.1 --fix").succeeds();
    layouts.iter().for_each(|(series, version, _)| {
        assert_eq!(broken_on(series, *version), "", "on {series}")
    });
    let fixed = repo.snapshot();
    repo.xtask("check headers --min-rocm 5.1 --fix").succeeds();
    assert_eq!(repo.snapshot(), fixed);
    repo.sh(
        "mv src ../fixed; mv ../before src; git apply ../patch 2>/dev/null; diff -r src ../fixed",
    );
}

#[test]
fn a_fix_keeps_every_other_byte_the_mode_and_a_link() {
    let repo = Sandbox::new();
    repo.script("real.cu", "").write(
        "real.cu",
        b"\xef\xbb\xbf// caf\xe9\r\n#include <hipblas.h>\r\n  #include \"rocm_version.h\" // why",
    );
    repo.sh("ln -s real.cu link.cu");
    let before = repo.snapshot();
    repo.xtask("check headers --fix --dry-run").exits(1);
    repo.xtask("check headers --diff").exits(1).prints("+#include <hipblas/hipblas.h>");
    assert_eq!(repo.snapshot(), before);
    repo.xtask("check headers --fix --min-rocm 5.6 link.cu").succeeds();
    let expected = b"\xef\xbb\xbf// caf\xe9\r\n#include <hipblas/hipblas.h>\r\n  \
        #if __has_include(\"rocm-core/rocm_version.h\")\r\n  \
        #include \"rocm-core/rocm_version.h\" // why\r\n  #else\r\n  #include \"rocm_version.h\"\r\n  #endif";
    assert_eq!(std::fs::read(repo.path("real.cu")).unwrap(), expected);
    assert!(
        repo.path("link.cu").is_symlink()
            && repo.path("real.cu").metadata().unwrap().permissions().mode() & 0o777 == 0o755
    );
}

#[test]
fn nesting_past_the_limit_is_refused_before_any_file_is_fixed() {
    let repo = Sandbox::new();
    repo.write("a.c", OLD)
        .write("z.c", "#if 1\n".repeat(256) + OLD)
        .xtask("check headers")
        .exits(1);
    for deep in ["#if 1\n".repeat(257), format!("#if {}\n", "(".repeat(100_000))] {
        repo.write("z.c", deep + OLD)
            .xtask("check headers --fix")
            .refuses("nested more than 256 deep");
    }
    assert_eq!(repo.read("a.c"), OLD);
}

#[test]
fn findings_come_as_github_annotations_and_sarif() {
    let repo = Sandbox::new();
    repo.write("my dir/a,b.c", OLD);
    let annotation = "::error file=my dir/a%2Cb.c,line=1::<hipblas.h> is not found";
    assert!(repo.xtask("check headers --format github").exits(1).stdout.starts_with(annotation));
    repo.bash("GITHUB_ACTIONS=true $XTASK check headers").exits(1).says(annotation);
    let sarif: Value = serde_json::from_str(
        &repo.bash("GITHUB_ACTIONS=true $XTASK check headers --format SARIF").exits(1).stdout,
    )
    .unwrap();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(
        (&result["ruleId"], &result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]),
        (&"old-path".into(), &"my%20dir/a%2Cb.c".into())
    );
    let from_below = "git init -q; cd 'my dir'; $XTASK check headers --format sarif";
    repo.bash(from_below).prints("my%20dir/a%2Cb.c");
    repo.write("many.c", OLD.repeat(12));
    for flags in ["--format github", "--reporter github"] {
        let log = repo.xtask(&format!("check headers {flags}")).output();
        let mut shown = log.lines().filter(|line| line.starts_with("::error")).take(10);
        assert!(shown.any(|line| line.starts_with("::error::") && line.contains("13 errors")));
    }
    repo.sh("GITHUB_ACTIONS=true $XTASK check headers --diff > patch || true; git apply patch; $XTASK check headers");
}
