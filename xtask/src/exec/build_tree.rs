//! Recognising a CMake build tree by its files.

use std::path::Path;

/// What CMake, and this tool before it, leave at the top of a build tree. A deletion takes them
/// last and in this order, so that a half-deleted tree is still known for one.
pub(super) const BUILD_TREE_SIGNS: [&str; 4] =
    [".cmake/api", "CMakeFiles", "xtask-manifest.json", "CMakeCache.txt"];

/// An in-source build does not count, since CMake's files then stand among the user's.
pub fn is_build_tree(dir: &Path) -> bool {
    BUILD_TREE_SIGNS.iter().any(|sign| dir.join(sign).exists())
        && !dir.join("CMakeLists.txt").exists()
}
