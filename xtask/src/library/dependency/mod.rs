//! Building against the user's own build of another library.

pub(super) mod check;
mod prefix;
pub(super) mod script;
pub(super) mod stage;

pub use self::prefix::packages_in;
