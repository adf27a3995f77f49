//! `env` and FBGEMM's `build`, `install`, `test` and `matrix`, in place of FBGEMM's integration script.

pub mod build;
mod checkout;
pub mod environment;
pub mod fit;
mod index;
pub mod install;
mod keyword;
mod loader;
mod location;
pub mod matrix;
mod questions;
mod release;
mod site;
mod swap;
pub mod testing;
mod torch;
mod variant;
mod verify;

pub use self::checkout::FbgemmCheckout;
pub use self::index::Index;
pub use self::release::{Channel, ReleaseSpec};
pub use self::site::{Expected, Site};
pub use self::torch::{Torch, python_and_torch};
pub use self::variant::{Backend, BuildKind, BuildVariant, Target, Variant};
pub use self::verify::sees_gpu;
