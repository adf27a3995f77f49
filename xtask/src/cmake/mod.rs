//! CMake itself: the arguments that go in, and the files that come out.

mod cache;
mod code;
mod compile_commands;
pub mod file_api;
mod generator;
mod hipified;
mod launchers;
mod options;
mod preset;
mod program;
pub mod quiet;
mod required;
mod rules;
mod user;

pub use self::cache::{Cache, identified};
pub use self::code::CmakeCode;
pub use self::compile_commands::CompileCommand;
pub use self::generator::{Generator, GeneratorWish};
pub use self::hipified::Originals;
pub use self::launchers::{
    HIP_COMPILER, HIP_LAUNCHER, LAUNCHER_VARIABLES, is_compiler_cache, is_launcher,
};
pub use self::options::{CmakeOptions, check_path, is_true};
pub use self::preset::Preset;
pub use self::program::program;
pub use self::required::{Start, required_files, required_programs};
pub use self::rules::{NamedInRules, Rules};
pub use self::user::{UserOptions, definition_in};
