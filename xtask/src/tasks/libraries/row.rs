//! All that the tool needs to know of a library, as data.

use std::iter::once;

use crate::library::Library;

pub struct Row {
    pub library: Library,
    /// Each part has the names of its CMake switch, the newest first. A part with none is always built, or never.
    pub tests: &'static [&'static str],
    pub benchmarks: &'static [&'static str],
    pub samples: &'static [&'static str],
    pub needs: &'static [Need],
    pub tested_by: Tests,
    /// Whether the library itself has GPU code, and not only its clients.
    pub has_kernels: bool,
    /// Definitions that its own script always makes.
    pub defaults: &'static [(&'static str, &'static str)],
    /// The directory in the tree to which its script installs every build.
    pub installs_in: Option<&'static str>,
    /// The flags that only this library has.
    pub switches: &'static [Switch],
}

pub enum Tests {
    CTest,
    /// `program` is a path in the build directory.
    GoogleTest {
        program: &'static str,
        usual_filter: &'static str,
    },
}

/// Another library, by the name of its CMake package.
pub struct Need {
    pub package: &'static str,
    pub is_for_clients: bool,
    /// Turning this switch off does away with the need.
    pub unless_off: Option<&'static str>,
}

impl Need {
    pub const fn of(package: &'static str) -> Need {
        Need { package, is_for_clients: false, unless_off: None }
    }

    pub const fn for_clients(self) -> Need {
        Need { is_for_clients: true, ..self }
    }

    pub const fn unless_off(self, switch: &'static str) -> Need {
        Need { unless_off: Some(switch), ..self }
    }
}

pub struct Switch {
    pub flag: &'static str,
    /// The names of the CMake option that it sets, the newest first.
    pub options: &'static [&'static str],
    pub value: SwitchValue,
    pub help: &'static str,
}

#[derive(Clone, Copy)]
pub enum SwitchValue {
    On,
    /// A list of these words.
    Words(&'static [&'static str]),
    Sizes,
    Directory,
    /// A number that changes only how the work is divided, so a checkout may ignore it.
    Hint,
}

impl Row {
    /// The row of `build project`, and what the other rows have where they say nothing.
    pub const ANY: Row = Row {
        library: Library::ANY,
        tests: &["BUILD_TESTING", "BUILD_TESTS"],
        benchmarks: &["BUILD_BENCHMARKS"],
        samples: &["BUILD_EXAMPLES", "BUILD_SAMPLES"],
        needs: &[],
        tested_by: Tests::CTest,
        has_kernels: false,
        defaults: &[],
        installs_in: None,
        switches: &[],
    };

    pub fn is_any_project(&self) -> bool {
        self.library == Library::ANY
    }

    /// Each flag that sets one of this library's own options, with the names of that option.
    pub fn options_by_flag(&self) -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
        let parts = [
            ("build-tests", self.tests),
            ("build-benchmarks", self.benchmarks),
            ("build-samples", self.samples),
        ];
        let own = self.switches.iter().map(|switch| (switch.flag, switch.options));
        once(("test", self.tests))
            .chain(parts)
            .chain(parts.map(|(_, names)| ("clients", names)))
            .chain(own)
    }
}
