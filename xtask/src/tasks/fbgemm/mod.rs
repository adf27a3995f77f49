//! `env`, `install fbgemm` and `test fbgemm`, in place of FBGEMM's integration script.

mod build;
mod checkout;
pub mod environment;
pub mod fit;
mod index;
pub mod install;
mod keyword;
mod location;
pub mod matrix;
mod questions;
mod release;
mod site;
mod swap;
mod test_file;
pub mod testing;
mod variant;
mod verify;

pub use self::checkout::Checkout;
pub use self::index::Index;
pub use self::release::{Channel, Release};
pub use self::site::{Expected, Site};
pub use self::test_file::{FileOutcome, FileResult};
pub use self::variant::{Backend, Build, BuildVariant, Target, Variant};
