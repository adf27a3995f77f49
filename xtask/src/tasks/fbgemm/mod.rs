//! `env`, `install fbgemm` and `test fbgemm`, in place of FBGEMM's integration script.

mod build;
mod checkout;
pub mod environment;
pub mod fit;
mod index;
pub mod install;
pub mod matrix;
mod site;
mod swap;
mod test_file;
pub mod testing;
mod verify;
mod words;

pub use self::checkout::Checkout;
pub use self::index::Index;
pub use self::site::{Expected, Site};
pub use self::test_file::{FileOutcome, FileResult};
pub use self::words::{Backend, Channel, Release, Variant};
