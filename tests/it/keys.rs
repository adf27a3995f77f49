//! A stored result is named by all that its action reads, and nothing doubtful is stored.

use crate::steps::{LIBRARY, RDC, build, fact, reused};
use crate::support::words::{Edit, WordsProject};
use crate::support::{Sandbox, tool};

const DEVICE_EDIT: Edit = Edit::Word("device", "src/second/device.ipp");

/// Makes `amdclang++` a script, in which `$clang` is the real one.
fn wrap_compiler(sandbox: &Sandbox, body: &str) {
    let clang = sandbox.sh("readlink ../rocm/bin/amdclang++; rm ../rocm/bin/amdclang++");
    sandbox.script(
        "../rocm/bin/amdclang++",
        &format!("clang={clang} top={}\n{body}", sandbox.work.display()),
    );
}

#[test]
fn a_new_device_library_reaches_the_library_and_an_equal_one_with_another_time_costs_nothing() {
    let project = WordsProject::new("rccl");
    let sandbox = &project.sandbox;
    sandbox.append(
        "repo/src/kernel.cpp",
        "extern \"C\" __attribute__((device)) const char* __ockl_word();\n\
         __attribute__((device, used)) const char* use() { return __ockl_word(); }\n",
    );
    sandbox.sh("cp -rL ../rocm/amdgcn/bitcode .");
    for (word, mode) in [("ockl-one", ""), ("ockl-two", ""), ("ockl-six", "--incremental")] {
        sandbox.write("ockl.c", format!("const char* __ockl_word() {{ return \"word-{word}\"; }}"));
        sandbox.sh(
            "$ROCM_PATH/bin/amdclang -target amdgcn-amd-amdhsa -nogpulib -O1 -emit-llvm -c ockl.c
            touch -d 2020-01-01 ockl.bc; mv ockl.bc bitcode",
        );
        project.run(&format!(
            "HIP_DEVICE_LIB_PATH=$PWD/bitcode $XTASK build rccl --source repo {mode}"
        ));
        assert!(project.words_in(LIBRARY).contains(word), "{word}");
    }
    let again =
        "cp -r bitcode copy; rm -r bitcode; mv copy bitcode; HIP_DEVICE_LIB_PATH=$PWD/bitcode";
    project.run(&format!("{again} $XTASK build rccl --source repo")).says("100% hits");
}

#[test]
fn a_library_that_the_compiler_loads_is_in_every_key_by_its_bytes() {
    let project = WordsProject::with_steps();
    // The loader takes bytes after the end of a library for padding.
    let copy =
        "mkdir -p lib; cp $(ldd $ROCM_PATH/bin/amdclang++ | awk '/libz.so/ { print $3 }') lib;";
    for (change, counts) in [
        (copy.to_owned(), "0/5 0/2 0/2 0/1"),
        (format!("rm -r lib; {copy}"), "5/5 2/2 2/2 1/1"),
        ("echo >> lib/libz.so.1;".to_owned(), "5/5 0/2 0/2 0/1"),
    ] {
        let line = format!(
            "{change} LD_LIBRARY_PATH=$PWD/lib $XTASK build rccl --source repo --reporter json {RDC}"
        );
        assert_eq!(reused(&project.run(&line)), counts, "{change}");
    }
}

#[test]
fn a_header_that_is_saved_or_hidden_during_a_compile_spoils_no_later_build() {
    for place in ["second", "first"] {
        let project = WordsProject::new("rccl");
        let save = format!(
            "mkdir -p $top/repo/src/first; echo '#define HEADER \"word-saved\"' > $top/repo/src/{place}/header.h"
        );
        wrap_compiler(
            &project.sandbox,
            &format!(
                "case \"$*\" in *'-###'*) ;; *unit.cpp*) [ -e $top/saved ] || {{ {save}; }};; esac; exec $clang \"$@\""
            ),
        );
        build(&project, "");
        assert!(project.words_in(LIBRARY).contains("saved"));
        project.sandbox.sh("touch saved; cd repo; git checkout -q .; git clean -qfd src");
        build(&project, "");
        assert!(project.words_in(LIBRARY).contains("header-0"), "{place}");
    }
}

#[test]
fn hipify_on_a_briefly_full_disk_leaves_no_short_file() {
    let WordsProject { sandbox, name } = WordsProject::with_steps();
    let project = WordsProject { sandbox: sandbox.with_small_disk("repo/build", "8m"), name };
    let (real, filler) = (tool("hipify-perl"), project.sandbox.path("repo/build/filler"));
    let (real, filler) = (real.display(), filler.display());
    let fills =
        format!("system 'cat /dev/zero > {filler}'; system '{real}', @ARGV; unlink '{filler}'");
    project.sandbox.write("../bin/hipify-perl", format!("#!/usr/bin/perl\n{fills}"));
    project.sandbox.sh("chmod +x ../bin/hipify-perl");
    project.run(&format!(
        "on_small_disk '$XTASK build rccl --source repo -j1; cp {LIBRARY} built.so'"
    ));
    assert!(
        ["host-0", "reduce-0", "device-0"]
            .iter()
            .all(|word| project.words_in("built.so").contains(*word))
    );
}

#[test]
fn a_compiler_that_hides_its_jobs_for_the_gpu_is_not_trusted() {
    let project = WordsProject::new("rccl");
    let host_only =
        "case \"$*\" in *'-###'*) set -- \"$@\" --offload-host-only;; esac; exec $clang \"$@\"";
    wrap_compiler(&project.sandbox, host_only);
    build(&project, "");
    project.edit(DEVICE_EDIT);
    let uncached = fact(&build(&project, ""), "uncached").unwrap();
    assert_eq!(
        uncached,
        "1 step, because amdclang++ fails on a sample, or does not list its jobs for the GPU"
    );
    assert!(project.words_in(LIBRARY).contains("device-1"));
}

#[test]
fn a_file_that_the_assembler_embeds_is_in_the_key_or_else_the_step_is_uncached() {
    let unknown = "1 step, because the source uses .incbin without a whole path";
    for (start, uncached) in [("", None), ("../../../../../../../../..", Some(unknown))] {
        let project = WordsProject::new("rccl");
        let sandbox = &project.sandbox;
        let image = format!("{start}{}", sandbox.path("outside/image").display());
        let embeds = format!("asm(\".data\\n.incbin \\\"\" \"{image}\" \"\\\"\\n.text\");\n");
        sandbox.append("repo/src/unit.cpp", &embeds);
        for (word, mode) in [("one", ""), ("two", ""), ("six", "--incremental")] {
            sandbox.write("outside/image", format!("word-{word}\0"));
            assert_eq!(fact(&build(&project, mode), "uncached").as_deref(), uncached);
            assert!(project.words_in(LIBRARY).contains(word));
        }
    }
}

#[test]
fn a_macro_in_a_pragma_reaches_the_library() {
    let project = WordsProject::new("rccl");
    project.sandbox.append(
        "repo/src/kernel.cpp",
        "#pragma pack(push, PACK)\nstruct Pair { char a; long b; };\n#pragma pack(pop)\n\
         __attribute__((device, used)) char size[] = { 'w', 'o', 'r', 'd', '-', 'a' + sizeof(Pair) - 9, 0 };\n",
    );
    let cmake = "cd repo; git checkout -q CMakeLists.txt src/second; echo >> cmake/table; echo";
    for (definition, word) in [
        ("'add_compile_definitions(PACK=1)' >> CMakeLists.txt", "a"),
        ("'add_compile_definitions(PACK=2)' >> CMakeLists.txt", "b"),
        ("'#define PACK 4' >> src/second/device.ipp", "d"),
        ("'#define PACK 8' >> src/second/device.ipp", "h"),
    ] {
        project.sandbox.sh(&format!("{cmake} {definition}"));
        build(&project, "");
        assert!(project.words_in(LIBRARY).contains(word), "{definition}");
    }
}

#[test]
fn a_check_for_a_flag_that_only_the_driver_sees_gets_its_own_answer() {
    let project = WordsProject::new("rccl");
    project.sandbox.append(
        "repo/CMakeLists.txt",
        "include(CheckCXXCompilerFlag)\ncheck_cxx_compiler_flag(-fexceptions KNOWN)\n\
         check_cxx_compiler_flag(-fno-gcse IGNORED)\nmessage(STATUS \"answers <${KNOWN}> <${IGNORED}>\")\n",
    );
    project.run("$XTASK build rccl --source repo").says("answers <1> <>");
}

#[test]
fn a_precompiled_header_and_a_source_that_is_compiled_twice_build_as_without_a_cache() {
    let project = WordsProject::new("rccl");
    project.sandbox.write("repo/twice.cpp", "static __attribute__((device, used)) int count;\n");
    project.sandbox.append("repo/src/unit.cpp", "const char* early = EARLY;\n").append(
        "repo/CMakeLists.txt",
        "target_precompile_headers(rccl PRIVATE early.h)\n\
         set_property(SOURCE src/kernel.cpp PROPERTY SKIP_PRECOMPILE_HEADERS ON)\n\
         foreach(name one two)\n  add_library(${name} OBJECT twice.cpp)\n\
         target_compile_options(${name} PRIVATE -fPIC -xhip -nogpuinc ${offload})\n\
         target_link_libraries(rccl PRIVATE ${name})\nendforeach()\n",
    );
    for word in ["early-one", "early-two"] {
        project.sandbox.write("repo/early.h", format!("#define EARLY \"word-{word}\"\n"));
        build(&project, "-j1");
        assert!(project.words_in(LIBRARY).contains(word));
    }
}

#[test]
fn a_ccache_that_is_not_on_the_path_is_turned_off_too() {
    let WordsProject { sandbox, name } = WordsProject::new("rccl");
    let project = WordsProject { sandbox: sandbox.without(&["ccache"]), name };
    wrap_compiler(
        &project.sandbox,
        "[ -n \"$CCACHE_DISABLE\" ] || touch $top/on; exec $clang \"$@\"",
    );
    build(&project, "");
    assert!(!project.sandbox.has("on"));
}

#[test]
fn a_launcher_of_the_users_keeps_its_own_arguments() {
    let project = WordsProject::new("rccl");
    project
        .sandbox
        .script("../bin/noting", "[ $1 = -o ] && echo \"$*\" >> $2; shift 2; exec \"$@\"");
    project.run("CMAKE_CXX_COMPILER_LAUNCHER=\"noting;-o;$PWD/noted\" $XTASK build rccl --source repo --incremental");
    assert!(project.sandbox.read("noted").contains("unit.cpp.o\n"));
}

#[test]
fn a_step_that_is_not_understood_runs_uncached_and_the_summary_says_why() {
    let wrapped = WordsProject::with_steps();
    let hipify = tool("hipify-perl");
    wrapped.sandbox.script("../bin/hipify-perl", &format!("exec {} \"$@\"", hipify.display()));
    let uncached = fact(&build(&wrapped, ""), "uncached").unwrap();
    assert_eq!(uncached, "5 steps, because hipify-perl is a script that may run any program");

    let project = WordsProject::new("rccl");
    let sandbox = &project.sandbox;
    for _ in 0..2 {
        let run = build(&project, "--cmake-options -DCMAKE_CXX_FLAGS=-ftime-trace");
        assert!(fact(&run, "uncached").unwrap().starts_with("4 steps, because -ftime-trace"));
        assert_ne!(sandbox.sh("find repo/build -name 'unit*.json'"), "");
    }
}

#[test]
fn the_time_of_a_compile_is_never_an_old_one() {
    let project = WordsProject::new("rccl");
    project
        .sandbox
        .append("repo/src/unit.cpp", "const char* stamp = \"written \" __TIMESTAMP__;\n");
    for year in ["2001", "2002"] {
        project.sandbox.sh(&format!("touch -d '{year}-01-01 00:00' repo/src/unit.cpp"));
        build(&project, "");
        assert!(project.sandbox.read(LIBRARY).contains(&format!("00:00:00 {year}")), "{year}");
    }
}

#[test]
fn a_file_that_no_include_could_find_costs_no_preprocessing_and_a_comment_no_compile() {
    let project = WordsProject::new("rccl");
    // The tree is dirty from the start, or the first edit would change the version that is compiled in.
    project.sandbox.sh("echo >> repo/cmake/table");
    wrap_compiler(&project.sandbox, "echo \"$*\" >> $top/calls; exec $clang \"$@\"");
    build(&project, "");
    let calls_after = |change: &str| {
        project
            .run(&format!("rm calls; {change}; $XTASK build rccl --source repo"))
            .says("100% hits");
        project.sandbox.read("calls").matches("src/unit.cpp -o").count()
    };
    assert_eq!(calls_after("touch repo/results.csv repo/src/second/results.csv"), 0);
    assert_eq!(calls_after("echo '// A comment.' >> repo/src/second/header.h"), 1);
    assert_eq!(calls_after("git -C repo checkout -q src"), 0);
}

#[test]
fn entries_of_an_earlier_release_are_not_used() {
    let project = WordsProject::new("rccl");
    build(&project, "");
    let entries = "cd $XDG_CACHE_HOME/rocm-xtask/steps; mv v2/* .";
    assert_eq!(project.run(&format!("({entries}); $XTASK build rccl --source repo")).compiles(), 4);
}
