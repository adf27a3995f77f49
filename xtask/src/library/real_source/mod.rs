//! Keeping the user in the checkout's own files, although the build compiles hipified copies of them.

mod alignment;
mod copies;
mod cuda_names;
mod editor;
mod places;

pub use self::copies::Copies;
pub use self::editor::write_compile_commands;
pub use self::places::RealPlaces;
