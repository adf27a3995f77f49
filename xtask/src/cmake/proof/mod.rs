//! The proof that a build directory holds what a build from nothing would make.
//!
//! It lists all that went in: every source file, which of them CMake and the build opened, what they took from
//! elsewhere, the commit and the variables. Whatever cannot be shown to be harmless is done again.

mod earlier;
mod gather;
mod includes;
mod names;
mod outside;
mod place;
mod record;
mod revision;
mod sources;
mod trace;
mod verdict;
mod witness;

pub use self::earlier::{Earlier, discard_outputs, recover};
pub use self::outside::Outside;
pub use self::place::Place;
pub use self::record::{Proof, layout_of};
pub use self::verdict::{Judge, Verdict};
pub use self::witness::{watch_build, watch_cmake};
