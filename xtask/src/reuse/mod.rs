//! The two ways in which work is reused: the caches, which the launcher fills, and the manifest of a kept tree.

pub mod caches;
pub mod ccache_hits;
pub mod cluster;
mod explanation;
pub mod launcher;
pub mod manifest;
pub mod project_cache;
pub mod scripts;
mod sources;
pub mod summary;

pub use self::sources::SourceListing;
