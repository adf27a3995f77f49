//! Building a library: every decision about a build is made here, once for all commands.

mod compiler;
mod context;
mod dependency;
mod description;
mod flags;
mod lacks;
mod protected;
mod real_source;
mod target_check;
mod test_command;
mod timings;
mod toolchain;
mod tree;
mod wanted_targets;
mod working_tree;

pub use self::compiler::{CompilerRule, choose_compiler, choose_rocm};
pub use self::context::{BuildContext, BuildDir, Inherit, NAMING_DESTINATIONS, NAMING_PROGRAMS};
pub use self::dependency::packages_in;
pub use self::description::{Library, LibraryVariables};
pub use self::flags::{BuildFlags, TreeFlags};
pub use self::lacks::{Lack, refuse_certain};
pub use self::target_check::{Fit, MustBuild, TargetCheck};
pub use self::test_command::TestCommand;
pub use self::timings::TimedBuild;
pub use self::toolchain::Toolchain;
pub use self::tree::{BuildRequest, BuildTree, Keep, why_outdated};
pub use self::wanted_targets::{Origin, Unnamed, WantedTargets, for_sanitizer};
pub use self::working_tree::{Dependencies, Recipe, WorkingTree, lock_file_of};
