//! The two ways in which work is reused: the caches, which the launcher fills, and the manifest of a kept tree.

pub mod caches;
pub mod launcher;
pub mod manifest;
mod sources;

pub use self::sources::Sources;
