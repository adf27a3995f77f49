//! `tests/fixtures/words`: a library that shows which state of each input it was built from.

use std::collections::BTreeSet;

use super::{Run, Sandbox, tool};

#[derive(Clone, Copy, Debug)]
pub enum Edit {
    /// Gives a new number to the word of this name, in this file.
    Word(&'static str, &'static str),
    /// The same, and the file keeps its old time, as after `cp -p` or `rsync -a`.
    Backdated(&'static str, &'static str),
    /// Makes a file with this text, or deletes it.
    Toggle(&'static str, &'static str),
    Check,
    Relink,
    /// Adds a declaration that no code uses to this file.
    Declare(&'static str),
    /// Adds a second GPU to the project's own list, or drops it.
    Gpus,
}

pub const IN_CHECKOUT: &[Edit] = &[
    Edit::Word("unit", "src/unit.cpp"),
    Edit::Word("kernel", "src/kernel.cpp"),
    Edit::Word("host", "src/kernel.cpp"),
    Edit::Word("header", "src/second/header.h"),
    Edit::Word("device", "src/second/device.ipp"),
    Edit::Word("default", "CMakeLists.txt"),
    Edit::Word("read", "cmake/read.txt"),
    Edit::Word("configured", "cmake/configured.h.in"),
    Edit::Word("generator", "cmake/generate"),
    Edit::Word("table", "cmake/table"),
    Edit::Word("built", "cmake/make"),
    Edit::Word("toolchain", "toolchain-linux.cmake"),
    Edit::Backdated("unit", "src/unit.cpp"),
    Edit::Toggle("src/first/header.h", "#define HEADER \"word-hiding-0\""),
    Edit::Toggle("src/second/maybe", ""),
    Edit::Toggle("src/extra.cpp", "const char* extra = \"word-extra-0\";"),
    Edit::Check,
    Edit::Relink,
];

pub const OUTSIDE: &[Edit] = &[
    Edit::Word("setting", "../outside/settings.cmake"),
    Edit::Word("outside", "../outside/include/outside.h"),
];

pub const IN_STEPS: &[Edit] = &[
    Edit::Word("host", "src/init.cc"),
    Edit::Word("reduce", "src/device/reduce.cc"),
    Edit::Word("gather", "src/device/gather.cc"),
    Edit::Word("device", "src/device/only_on_device.h"),
    Edit::Word("plain", "tools/plain.h"),
    Edit::Backdated("reduce", "src/device/reduce.cc"),
    Edit::Toggle(
        "src/device/extra.cc",
        "__attribute__((device, used)) char extra[] = \"word-extra-0\";",
    ),
    Edit::Check,
];

pub const IN_SHARED_HEADERS: &[Edit] = &[
    Edit::Word("ring", "src/device/ring.h"),
    Edit::Declare("src/comm.h"),
    Edit::Gpus,
    Edit::Word("device", "src/device/only_on_device.h"),
    Edit::Word("own", "src/device/ring3.cc"),
    Edit::Toggle(
        "src/device/comm.h",
        "__attribute__((device, used)) static char hiding[] = \"word-hiding-0\";",
    ),
];

/// Like a collective's header it has no guard, and its code has inline assembly and names its file.
const RING: &str = r#"#include "comm.h"
template <int N> __attribute__((device)) const char* ring(float* sum) {
  for (int at = 0; at < N; at++) sum[at] *= sum[N];
  asm volatile("s_nop 0");
  return *sum > N ? __builtin_FILE() : "word-ring-0";
}
"#;

pub type Words = BTreeSet<String>;

/// The checkout is `repo`.
pub struct WordsProject {
    pub sandbox: Sandbox,
    pub name: &'static str,
}

impl WordsProject {
    /// `name` is the CMake project's.
    pub fn new(name: &'static str) -> WordsProject {
        let sandbox = Sandbox::new().with_fixture("words", "repo").with_amd_layout();
        sandbox
            .set_gpus(&["gfx90a:sramecc+:xnack-"])
            .replace("repo/CMakeLists.txt", "project(rccl", &format!("project({name}"))
            .write("outside/settings.cmake", "set(SETTING word-setting-0)")
            .write("outside/include/outside.h", "#define OUTSIDE \"word-outside-0\"")
            .sh("ln -s target0.h repo/src/second/linked.h; git init -q repo");
        let outside = sandbox.path("outside");
        let project = WordsProject { sandbox: sandbox.with("OUTSIDE", outside), name };
        project.commit();
        project
    }

    /// `tests/fixtures/rccl-steps`, which takes the edits `IN_STEPS`.
    pub fn with_steps() -> WordsProject {
        let sandbox = Sandbox::new().with_fixture("rccl-steps", "repo").with_amd_layout();
        tool("hipify-perl");
        sandbox.set_gpus(&["gfx90a"]).sh("mkdir outside; git init -q repo");
        let project = WordsProject { sandbox, name: "rccl" };
        project.commit();
        project
    }

    /// Adds seven kernels that start with the same two headers. It then takes the edits `IN_SHARED_HEADERS`.
    pub fn with_shared_headers(self) -> WordsProject {
        self.sandbox
            .write("repo/src/comm.h", "struct comm;\n")
            .write("repo/src/device/ring.h", RING);
        for number in 0..7 {
            let kernel = format!(
                "// A kernel.\n#include \"device/primitives.h\"\n#include \"ring.h\"\n\
                 DEVICE const char* ring{number}(float* sum) {{ return sum ? ring<{number}>(sum) : \"word-own-0\"; }}\n"
            );
            self.sandbox.write(&format!("repo/src/device/ring{number}.cc"), kernel);
        }
        self.commit();
        self
    }

    pub fn with_new_offload_driver(self) -> WordsProject {
        WordsProject { sandbox: self.sandbox.with_new_offload_driver(), ..self }
    }

    /// Returns the hash.
    pub fn commit(&self) -> String {
        self.sandbox
            .sh("cd repo; git add -A; git commit -q --allow-empty -m edit; git rev-parse HEAD")
    }

    pub fn edit(&self, edit: Edit) {
        let sandbox = &self.sandbox;
        match edit {
            Edit::Word(name, file) => {
                let (file, start) = (format!("repo/{file}"), format!("word-{name}-"));
                let text = sandbox.read(&file);
                let (before, after) = text.split_once(&start).unwrap();
                let (number, after) =
                    after.split_at(after.find(|c: char| !c.is_ascii_digit()).unwrap());
                let next = number.parse::<u32>().unwrap() + 1;
                sandbox.write(&file, format!("{before}{start}{next}{after}"));
            }
            Edit::Backdated(name, file) => {
                sandbox.sh(&format!("touch -r repo/{file} ../time"));
                self.edit(Edit::Word(name, file));
                sandbox.sh(&format!("touch -r ../time repo/{file}"));
            }
            Edit::Toggle(file, text) => {
                let file = format!("repo/{file}");
                if sandbox.has(&file) {
                    std::fs::remove_file(sandbox.path(&file)).unwrap();
                } else {
                    sandbox.write(&file, text);
                }
            }
            Edit::Check => {
                sandbox.sh("sed -i 's/IS_THERE/IS_NOT_THERE/; t; s/IS_NOT_THERE/IS_THERE/' repo/cmake/checked.h");
            }
            Edit::Declare(file) => {
                let file = format!("repo/{file}");
                sandbox.append(&file, &format!("struct unused{};\n", sandbox.read(&file).len()));
            }
            Edit::Gpus => {
                sandbox.sh("sed -i 's/gfx90a CACHE/gfx90a gfx908 CACHE/; t; s/ gfx908//' repo/CMakeLists.txt");
            }
            Edit::Relink => {
                sandbox.sh("cd repo/src/second; ln -sf $(readlink linked.h | tr 01 10) linked.h");
            }
        }
    }

    /// `line` is a command of the tool's, which may start with variables.
    #[track_caller]
    pub fn run(&self, line: &str) -> Run {
        self.sandbox.bash(line).succeeds()
    }

    /// With those of the kernels that rocFFT keeps beside its library.
    pub fn words_in(&self, library: &str) -> Words {
        let mut bytes = self.sandbox.read(library);
        if let Some(dir) = library.strip_suffix("librocfft.so") {
            bytes += &self.sandbox.read(&format!("{dir}kernels.db"));
        }
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '-';
        let rests = bytes.split("word-").skip(1);
        rests.map(|rest| rest.split(|c| !is_in_word(c)).next().unwrap().to_owned()).collect()
    }

    /// By CMake and Make alone, with no cache.
    pub fn built_from_nothing(&self, options: &str) -> Words {
        self.sandbox.sh(&format!(
            "rm -rf ../fresh; cmake -S repo -B ../fresh -DCMAKE_BUILD_TYPE=Release {options} \
             -DCMAKE_TOOLCHAIN_FILE=toolchain-linux.cmake; make -C ../fresh"
        ));
        self.words_in(&format!("../fresh/lib{}.so", self.name))
    }
}
