//! hipify, kernels and the GPU link are done once, whatever is edited around them and wherever the checkout is.

use crate::support::words::{Edit, WordsProject};
use crate::support::{Run, Sandbox};

pub const RDC: &str = "--no-device-linker";
pub const DRIVER: &str = "";
pub const HOST_EDIT: Edit = Edit::Word("host", "src/init.cc");
pub const KERNEL_EDIT: Edit = Edit::Word("reduce", "src/device/reduce.cc");
pub const LIBRARY: &str = "repo/build/release/librccl.so";

pub fn build(project: &WordsProject, more: &str) -> Run {
    project.run(&format!("$XTASK build rccl --source repo --reporter json {more}"))
}

/// `perf-build` puts the commit before the label.
pub fn fact(run: &Run, label: &str) -> Option<String> {
    let facts = run.events("finished")[0]["facts"].as_array().unwrap().clone();
    let found = facts.iter().find(|fact| fact["label"].as_str().unwrap().ends_with(label))?;
    Some(found["value"].as_str().unwrap().to_owned())
}

/// For hipify, host code, kernels and the GPU link: how many steps were reused, or `-` if there were none.
pub fn reused(run: &Run) -> String {
    let counts = ["hipify", "host code", "kernels", "GPU link"].map(|phase| {
        let counts = fact(run, phase).and_then(|it| Some(it.split_once("CPU, ")?.1.to_owned()));
        counts.map_or("-".to_owned(), |counts| counts.replace(" reused", "").replace(" of ", "/"))
    });
    counts.join(" ")
}

pub fn second_worktree(project: &WordsProject) -> &'static str {
    project.sandbox.sh("git -C repo worktree add -q --detach '../far/a way'");
    "--source 'far/a way'"
}

#[test]
fn a_host_edit_generates_no_gpu_code_and_a_device_edit_does() {
    only_a_device_edit_generates_gpu_code(WordsProject::with_steps);
}

#[test]
#[ignore = "needs clang's new offload driver; scripts/test-current.sh runs it"]
fn under_the_new_driver_the_gpu_link_is_reused_and_debug_information_names_the_real_directory() {
    let project = || WordsProject::with_steps().with_new_offload_driver();
    only_a_device_edit_generates_gpu_code(project);
    another_worktree_gets_everything(project);
}

fn only_a_device_edit_generates_gpu_code(project: fn() -> WordsProject) {
    for (shape, first, after_host_edit, after_kernel_edit) in [
        (RDC, "0/5 0/2 0/2 0/1", "4/5 1/2 2/2 1/1", "4/5 2/2 1/2 0/1"),
        (DRIVER, "0/5 0/3 0/2 -", "4/5 2/3 2/2 -", "4/5 2/3 1/2 -"),
    ] {
        let project = project();
        assert_eq!(reused(&build(&project, shape)), first);
        project.edit(HOST_EDIT);
        let run = build(&project, shape);
        assert_eq!(reused(&run), after_host_edit);
        assert!(fact(&run, "configure").unwrap().ends_with("test compiles reused"));
        assert!(!fact(&run, "configure").unwrap().contains(" 0 of"));
        assert!(fact(&run, "other steps").unwrap().ends_with("never reused"));
        project.edit(KERNEL_EDIT);
        assert_eq!(reused(&build(&project, shape)), after_kernel_edit);
        let words = project.words_in(LIBRARY);
        assert!(["host-1", "reduce-1", "hipSuccess"].iter().all(|word| words.contains(*word)));
        assert_eq!(project.sandbox.sh("git -C repo status --porcelain | wc -l"), "2");
    }
}

#[test]
fn an_incremental_build_does_only_what_an_edit_needs() {
    for generator in ["", "--ninja"] {
        let project = WordsProject::with_steps();
        let line = format!("{RDC} --incremental {generator} --gpu-targets gfx90a,gfx1030");
        build(&project, &line);
        let linked_at = || project.sandbox.sh(&format!("stat -c %y {LIBRARY}"));
        let before = linked_at();
        assert_eq!(reused(&build(&project, &line)), "- - - -");
        assert_eq!(linked_at(), before);
        project.edit(HOST_EDIT);
        assert_eq!(reused(&build(&project, &line).never_says("empty build")), "0/1 0/1 - 2/2");
        assert_eq!(project.sandbox.device_code(LIBRARY), ["gfx1030", "gfx90a"]);
    }
}

/// HIP's CMake package puts an archive into every link, and clang's old driver takes each one apart.
#[test]
fn a_link_with_an_archive_is_reused_until_the_archive_changes() {
    let project = WordsProject::with_steps();
    let make_archive = |word: &str| {
        let source = format!("__attribute__((device, used)) char packed[] = \"word-{word}\";");
        project.sandbox.write("outside/packed.cc", source).sh(
            "cd outside; $ROCM_PATH/bin/amdclang++ -xhip -nogpuinc -fgpu-rdc --offload-arch=gfx90a -fPIC -c packed.cc
            ar rcs libpacked.a packed.o",
        );
    };
    make_archive("packed-0");
    let outside = project.sandbox.path("outside").display().to_string();
    let link = format!("target_link_libraries(rccl PRIVATE -L{outside} -lpacked)\n");
    let user =
        "extern __attribute__((device)) char packed[];\nDEVICE char* unpack() { return packed; }\n";
    project
        .sandbox
        .append("repo/src/CMakeLists.txt", &link)
        .append("repo/src/device/gather.cc", user);
    let line = format!("{RDC} --incremental");
    assert_eq!(fact(&build(&project, &line), "uncached"), None);
    project.edit(HOST_EDIT);
    assert_eq!(reused(&build(&project, &line).never_says("empty build")), "0/1 0/1 - 1/1");
    assert!(project.words_in(LIBRARY).contains("packed-0"));
    make_archive("packed-1");
    assert_eq!(reused(&build(&project, RDC)), "5/5 2/2 2/2 0/1");
    assert!(project.words_in(LIBRARY).contains("packed-1"));
}

/// The files that the debug information of `object` names for its code.
fn sources_of(sandbox: &Sandbox, object: &str) -> Vec<String> {
    let lines = sandbox.sh(&format!(
        "objdump=$(dirname $(realpath $ROCM_PATH/bin/amdclang++))/llvm-objdump
        $objdump -dl '{object}' | sed -n 's/^; \\(.*\\):[0-9]\\+$/\\1/p' | sort -u | xargs -d '\\n' realpath -e"
    ));
    let top = format!("{}/", sandbox.work.display());
    lines.lines().map(|line| line.replace(&top, "")).collect()
}

#[test]
fn another_worktree_gets_everything_and_its_debug_information_names_its_own_files() {
    another_worktree_gets_everything(WordsProject::with_steps);
}

fn another_worktree_gets_everything(project: fn() -> WordsProject) {
    for (shape, all, gpu_code) in [
        (RDC, "5/5 2/2 2/2 1/1", "gpu.elf"),
        // The embedded code names its directory, so the small compile that carries it runs again.
        (DRIVER, "5/5 2/3 2/2 -", "far/a way/build/debug/src/gfx90a.elf"),
    ] {
        let project = project();
        let (sandbox, line) = (&project.sandbox, format!("--debug {shape}"));
        build(&project, &line);
        let other = second_worktree(&project);
        assert_eq!(reused(&build(&project, &format!("{line} {other}"))), all);

        let library = "far/a way/build/debug/librccl.so";
        let in_other = |names: [&str; 2]| names.map(|name| format!("far/a way/{name}"));
        let mut sources = sources_of(sandbox, library);
        sources.retain(|file| !file.contains("/device/"));
        sources.sort();
        assert_eq!(sources, in_other(["build/debug/hipify/init.cc", "tools/plain.cpp"]));
        let bytes = std::fs::read(sandbox.path(library)).unwrap();
        let embedded = bytes.windows(4).rposition(|start| start == b"\x7fELF").unwrap();
        sandbox.write("gpu.elf", &bytes[embedded..]);
        assert_eq!(
            sources_of(sandbox, gpu_code),
            in_other([
                "build/debug/hipify/device/gather.cc",
                "build/debug/hipify/device/reduce.cc"
            ])
        );
    }
}

#[test]
#[ignore = "needs a current clang; scripts/test-current.sh runs it"]
fn another_worktree_gets_a_relocatable_object_for_the_gpu() {
    let project = WordsProject::with_steps();
    project.sandbox.append(
        "repo/src/CMakeLists.txt",
        "target_sources(rccl PRIVATE ${CMAKE_BINARY_DIR}/mixed.elf)\n\
         add_custom_command(OUTPUT ${CMAKE_BINARY_DIR}/mixed.elf DEPENDS hipify_all COMMAND ${DL_CLANG} -x hip \
         ${hip_flags} ${offload} --offload-device-only -fhip-emit-relocatable -gline-tables-only \
         -c ${CMAKE_BINARY_DIR}/hipify/device/gather.cc -o ${CMAKE_BINARY_DIR}/mixed.elf)\n",
    );
    project.commit();
    build(&project, "");
    let run = build(&project, second_worktree(&project));
    assert!(fact(&run, "kernels").unwrap().ends_with("3 of 3 reused"));
    let sources = sources_of(&project.sandbox, "far/a way/build/release/mixed.elf");
    assert_eq!(sources, ["far/a way/build/release/hipify/device/gather.cc"]);
}

#[test]
fn the_first_host_edit_in_another_worktree_generates_no_gpu_code() {
    let project = WordsProject::with_steps();
    let used_by_host =
        "static __attribute__((device)) int count;\nint* counter() { return &count; }\n";
    project.sandbox.append("repo/src/init.cc", used_by_host);
    project.commit();
    build(&project, RDC);
    let other = second_worktree(&project);
    project.sandbox.replace("far/a way/src/init.cc", "word-host-0", "word-host-1");
    assert_eq!(reused(&build(&project, &format!("{RDC} {other}"))), "4/5 1/2 2/2 1/1");
}

#[test]
fn a_static_library_names_its_own_directory() {
    let project = WordsProject::with_steps();
    project.sandbox.replace("repo/src/CMakeLists.txt", "rccl SHARED", "rccl");
    build(&project, &format!("{RDC} --debug --static --cmake-options -DCMAKE_CXX_FLAGS=-fPIC"));
    project.sandbox.sh(
        "$ROCM_PATH/bin/amdclang++ -shared -fgpu-rdc --hip-link --offload-arch=gfx90a -o linked.so \
         $(find repo/build/debug -name '*.cc.o')",
    );
    let linked = project.sandbox.read("linked.so");
    assert!(linked.contains("word-reduce-0") && !linked.contains("xtask-build-directory"));
}

#[test]
fn a_file_that_is_saved_while_it_is_hipified_leaves_no_wrong_result_behind() {
    let project = WordsProject::with_steps();
    let (real, top) = (crate::support::tool("hipify-perl"), project.sandbox.work.display());
    let save = format!("[ -e {top}/saved ] || sed -i s/host-0/host-saved/ \"$2\"");
    project
        .sandbox
        .script("../bin/hipify-perl", &format!("{save}; exec {} \"$@\"", real.display()));
    build(&project, "");
    assert!(project.words_in(LIBRARY).contains("host-saved"));
    project.sandbox.sh("touch saved; git -C repo checkout -q .");
    build(&project, "");
    assert!(project.words_in(LIBRARY).contains("host-0"));
}

#[test]
fn the_programs_are_those_that_cmake_would_find() {
    let project = WordsProject::with_steps();
    let (sandbox, real) = (&project.sandbox, crate::support::tool("hipify-perl"));
    for place in ["../rocm", "module", "chosen"] {
        let word = place.trim_start_matches("../");
        let body = format!("{} \"$@\" && sed -i s/host-0/{word}/ \"$4\"", real.display());
        sandbox.sh(&format!("rm -f {place}/bin/hipify-perl"));
        sandbox.script(&format!("{place}/bin/hipify-perl"), &body);
    }
    sandbox.write(
        "own.cmake",
        "set(hipify-perl_executable $ENV{TOP}/chosen/bin/hipify-perl CACHE FILEPATH \"\")",
    );
    let appends_rocm =
        "list(APPEND CMAKE_PREFIX_PATH # As RCCL does.\n ${ROCM_PATH})\nadd_subdirectory";
    for (edit, options, word) in [
        ("add_subdirectory", "-DA=1", "module"),
        (appends_rocm, "-DA=1", "rocm"),
        ("add_subdirectory", "-DCMAKE_PREFIX_PATH=$PWD/chosen", "chosen"),
        ("add_subdirectory", "-C $PWD/own.cmake", "chosen"),
    ] {
        sandbox.replace("repo/CMakeLists.txt", "add_subdirectory", edit);
        let line = format!("$XTASK build rccl --source repo --cmake-options \"{options}\"");
        project.run(&format!("TOP=$PWD CMAKE_PREFIX_PATH=$PWD/module {line}"));
        assert!(project.words_in(LIBRARY).contains(word), "{options}");
    }
}

#[test]
fn a_warning_names_the_file_of_the_checkout_that_is_built() {
    let project = WordsProject::with_steps();
    project.sandbox.append("repo/tools/plain.h", "#warning mind\n");
    project.commit();
    build(&project, "");
    let run = build(&project, second_worktree(&project));
    assert_eq!(reused(&run), "5/5 2/3 2/2 -");
    run.prints(&format!(
        "{}:2:2: warning",
        project.sandbox.path("far/a way/tools/plain.h").display()
    ));
}

#[test]
fn plain_make_builds_and_packages_the_tree_when_the_tool_is_gone() {
    for shape in [RDC, DRIVER] {
        let project = WordsProject::with_steps();
        project.run(&format!("cp $XTASK tool; ./tool build rccl --source repo {shape}; rm tool"));
        let make = "rm -rf $XDG_CACHE_HOME; make -C repo/build/release";
        project.run(make).never_says("Building");
        for edit in [HOST_EDIT, KERNEL_EDIT, Edit::Word("plain", "tools/plain.h")] {
            project.edit(edit);
        }
        project.run(&format!(
            "{make} package; tar xf repo/build/release/*.tar.gz --strip-components 1"
        ));
        let words = project.words_in("lib/librccl.so");
        assert!(["host-1", "reduce-1", "plain-1"].iter().all(|word| words.contains(*word)));
    }
}

#[test]
fn no_compiler_cache_reuses_and_stores_nothing() {
    let project = WordsProject::with_steps();
    let stored = || project.sandbox.sh("find ../cache -type f -name '??????????*' | sort");
    build(&project, RDC);
    let before = stored();
    for mode in ["--no_clean", ""] {
        project.edit(KERNEL_EDIT);
        let run = build(&project, &format!("{RDC} --no-compiler-cache {mode}"));
        assert_eq!((reused(&run).as_str(), stored()), ("- - - -", before.clone()));
    }
    assert!(!project.sandbox.has("repo/build/release/xtask-steps"));
    assert!(project.words_in(LIBRARY).contains("reduce-2"));
}

#[test]
fn a_damaged_pruned_or_unwritable_store_costs_only_time() {
    let project = WordsProject::with_steps();
    build(&project, RDC);
    let expected = project.words_in(LIBRARY);
    project.sandbox.xtask("cache").succeeds().prints("GPU links");
    let entries = "find $XDG_CACHE_HOME/rocm-xtask/steps -type f -name '??????????*'";
    let none = "0/5 0/2 0/2 0/1";
    for (mishap, counts) in [
        format!("{entries} -exec truncate -s -9 {{}} +"),
        format!(
            "for file in $({entries}); do printf damaged | dd of=$file bs=1 seek=40 conv=notrunc; done"
        ),
        "$XTASK cache prune".to_owned(),
        "rm -r $XDG_CACHE_HOME/rocm-xtask; touch $XDG_CACHE_HOME/rocm-xtask".to_owned(),
    ]
    .into_iter()
    .zip([none, none, none, "- - - -"])
    {
        project.sandbox.sh(&mishap);
        assert_eq!(reused(&build(&project, RDC)), counts, "{mishap}");
        assert_eq!(project.words_in(LIBRARY), expected);
    }
}

#[test]
fn the_store_keeps_to_the_users_size_limit_unless_it_is_read_only() {
    let project = WordsProject::with_steps();
    let large_entries_after_new_ones = |settings: &str| {
        let noise = "head -c 300000 /dev/urandom | base64 | sed 's,^,//,'";
        project.sandbox.sh(&format!("for n in $(seq 12); do {noise} > repo/src/noise$n.h; done"));
        project.sandbox.write("../ccache/ccache.conf", settings);
        build(&project, &format!("{RDC} -j 1"));
        let count = "find $XDG_CACHE_HOME/rocm-xtask/steps -type f -size +200k | wc -l";
        project.sandbox.sh(count).parse::<u32>().unwrap()
    };
    assert_eq!(large_entries_after_new_ones("max_size = 1G\n"), 12);
    assert_eq!(large_entries_after_new_ones("max_size = 100k\nread_only = true\n"), 12);
    assert!((1..=2).contains(&large_entries_after_new_ones("max_size = 1200k\n")));
    assert_eq!(large_entries_after_new_ones("max_size = 100k\n"), 0);
}

#[test]
fn two_runs_at_once_fill_one_store() {
    let project = WordsProject::with_steps();
    let sources = ["--source repo", second_worktree(&project)];
    let runs = sources.map(|source| project.sandbox.start(&format!("build rccl {RDC} {source}")));
    runs.into_iter().for_each(|run| _ = run.wait().succeeds());
    assert_eq!(project.words_in("far/a way/build/release/librccl.so"), project.words_in(LIBRARY));
    assert_eq!(reused(&build(&project, RDC)), "5/5 2/2 2/2 1/1");
}

#[test]
fn another_hipify_or_linker_option_is_never_served_an_old_result() {
    let project = WordsProject::with_steps();
    let real = crate::support::tool("hipify-perl");
    for (mode, word) in [("", "one"), ("", "two"), ("--incremental", "three")] {
        let body = format!("{} \"$@\" && sed -i s/word-host-0/word-{word}/ \"$4\"", real.display());
        project.sandbox.script("../bin/hipify-perl", &body);
        build(&project, &format!("{RDC} {mode}"));
        assert!(project.words_in(LIBRARY).contains(word));
    }
    let option = "--cmake-options \"-DCMAKE_SHARED_LINKER_FLAGS='-Xoffload-linker --build-id'\"";
    assert_eq!(reused(&build(&project, &format!("{RDC} {option}"))), "0/5 2/2 2/2 0/1");
}

#[test]
fn an_edit_to_bitcode_that_a_kernel_links_in_reaches_the_library() {
    let project = WordsProject::with_steps();
    let sandbox = &project.sandbox;
    sandbox.append(
        "repo/src/device/reduce.cc",
        "extern \"C\" __attribute__((device)) const char* linked();\n\
         DEVICE const char* use() { return linked(); }\n",
    );
    let flags = "SHELL:-Xclang -mlink-builtin-bitcode -Xclang $PWD/linked.bc";
    for word in ["linked-one", "linked-two"] {
        sandbox.write("linked.c", format!("const char* linked() {{ return \"word-{word}\"; }}"));
        sandbox.sh("$ROCM_PATH/bin/amdclang -target amdgcn-amd-amdhsa -nogpulib -O1 -emit-llvm -c linked.c");
        build(&project, &format!("--cmake-options \"-DKERNEL_FLAGS='{flags}'\""));
        assert!(project.words_in(LIBRARY).contains(word));
    }
}

#[test]
fn a_failed_gpu_link_fails_every_time_with_its_own_words() {
    let project = WordsProject::with_steps();
    project.sandbox.append(
        "repo/src/device/reduce.cc",
        "__attribute__((device)) void absent();\nDEVICE void call() { absent(); }\n",
    );
    for _ in 0..2 {
        let run = project.sandbox.xtask(&format!("build rccl --source repo --ninja {RDC}"));
        run.exits(1).says("undefined hidden symbol").says("0 of 1 reused");
    }
}

#[test]
fn rocffts_kernels_are_compiled_only_when_their_generator_changes() {
    let project = WordsProject::new("rocfft");
    let kernels = |more: &str| {
        let run = project.run(&format!(
            "$XTASK perf-build rocfft {} --repo repo --dest built {more} --reporter json \
             --cmake-options -DBUILD_CLIENTS_BENCH=OFF",
            project.commit()
        ));
        fact(&run, "kernels").map(|value| value.split_once("CPU, ").unwrap().1.to_owned())
    };
    assert_eq!(kernels("").unwrap(), "0 of 1 reused");
    project.edit(Edit::Word("header", "src/second/header.h"));
    assert_eq!(kernels("").unwrap(), "1 of 1 reused");
    project.edit(Edit::Word("aot", "library/src/aot.cpp"));
    assert_eq!(kernels("").unwrap(), "0 of 1 reused");
    assert!(project.words_in("built/lib/librocfft.so").contains("aot-1"));
    assert_eq!(kernels("--rebuild").unwrap(), "0 of 1 reused");
}
