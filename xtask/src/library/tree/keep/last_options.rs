//! The options of a tree's last build, for a run that keeps them.

use std::path::Path;

use anyhow::Result;

use crate::base::variables::variable;
use crate::cmake::{Cache, definition_in};
use crate::exec::record::as_stored;
use crate::reuse::manifest::Manifest;
use crate::reuse::scripts::is_launcher_script;

/// CMake copies these into its cache, so they outlive the environment that set them.
const FLAG_VARIABLES: [&str; 3] = ["CFLAGS", "CXXFLAGS", "LDFLAGS"];

/// Returns CMake's arguments. Its cache supplies them where the `manifest` is missing or out of date.
pub fn last_options(dir: &Path, manifest: Option<&Manifest>) -> Result<Vec<String>> {
    let cache = Cache::of(dir)?;
    // The manifest masks passwords, so each is recovered from CMake's cache if it still matches.
    let with_password = |word: &String| {
        let cached = definition_in(word).and_then(|(name, _)| cache.value(name));
        let cached =
            cached.zip(word.split_once('=')).map(|(value, (start, _))| format!("{start}={value}"));
        cached
            .filter(|cached| as_stored(cached).is_ok_and(|stored| stored == *word))
            .unwrap_or(word.clone())
    };
    let mut words: Vec<String> =
        manifest.iter().flat_map(|it| &it.options).map(with_password).collect();
    let is_whole = |manifest: &Manifest| {
        let is_gone =
            |name: &&str| manifest.inputs.variables.contains_key(*name) && variable(name).is_none();
        !manifest.has_changed(&Cache::file(dir)) && !FLAG_VARIABLES.iter().any(is_gone)
    };
    if !manifest.is_some_and(is_whole) {
        let is_the_tools =
            |word: &String| is_launcher_script(word) || word.starts_with("-DROCM_PATH");
        words.extend(cache.settings().filter(|word| !is_the_tools(word)));
    }
    Ok(words)
}
