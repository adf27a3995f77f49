//! Ordered, typed CMake options that become an argument vector, never a string.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use crate::base::text::unique;
use crate::cmake::{UserOptions, definition_in};

#[derive(Clone, Debug, Default)]
pub struct CmakeOptions {
    arguments: Vec<String>,
    definitions: Vec<(String, String)>,
    /// For a definition that the user asked for, the flag or variable that did.
    askers: BTreeMap<String, String>,
    /// The definitions without which the user would not get what they asked for.
    demands: BTreeSet<String>,
    /// Whether a demanded or misspelt definition that is never read fails the build, or only warns.
    pub must_be_read: bool,
    user: UserOptions,
    /// The options of the tree's last build. They override the defaults, and all else overrides them.
    inherited: UserOptions,
    /// CMake reads these from a preset by itself. They override the defaults too.
    preset: UserOptions,
}

impl CmakeOptions {
    pub fn new() -> Self {
        Self::default()
    }

    /// Defines `name`, replacing an earlier value in its place.
    pub fn text(&mut self, name: &str, value: impl Into<String>) -> &mut Self {
        match self.definitions.iter_mut().find(|(known, _)| known == name) {
            Some((_, old)) => *old = value.into(),
            None => self.definitions.push((name.to_owned(), value.into())),
        }
        self
    }

    /// Defines `name` unless the build inherits a value for it, or its preset has one.
    pub fn default_value(&mut self, name: &str, value: impl Into<String>) -> &mut Self {
        if self.inherited.value(name).or(self.preset.value(name)).is_some() {
            self
        } else {
            self.text(name, value)
        }
    }

    /// Defines `name` for `asker`, a flag or variable of the user's, who is warned if the project never reads it.
    pub fn asked(&mut self, name: &str, value: impl Into<String>, asker: &str) -> &mut Self {
        self.askers.insert(name.to_owned(), asker.to_owned());
        self.text(name, value)
    }

    /// Like `asked`, but the build fails if the project never reads the definition.
    pub fn demanded(&mut self, name: &str, value: impl Into<String>, asker: &str) -> &mut Self {
        self.demands.insert(name.to_owned());
        self.asked(name, value, asker)
    }

    pub fn is_demanded(&self, name: &str) -> bool {
        self.demands.contains(name)
    }

    /// CMake reports an unread definition only if its cache did not have that value already.
    pub fn uncache_demands(&mut self) {
        self.arguments.extend(self.demands.iter().map(|name| format!("-U{name}")));
    }

    pub fn asker_of(&self, name: &str) -> Option<&str> {
        self.askers.get(name).map(String::as_str)
    }

    /// The names of the definitions that nobody has asked for in this run.
    pub fn unasked(&self) -> impl Iterator<Item = &str> {
        let own = self.definitions.iter().map(|(name, _)| name.as_str());
        let is_plain = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        own.chain(self.inherited.definitions().map(|(name, _)| name)).filter(move |name| {
            is_plain(name) && self.asker_of(name).is_none() && self.user.value(name).is_none()
        })
    }

    pub fn switch(&mut self, name: &str, on: bool) -> &mut Self {
        self.text(name, if on { "ON" } else { "OFF" })
    }

    /// Without `condition` the project's default stands.
    pub fn on_if(&mut self, name: &str, condition: bool) -> &mut Self {
        if condition { self.switch(name, true) } else { self }
    }

    pub fn path(&mut self, name: &str, path: &Path) -> &mut Self {
        self.text(name, path.to_string_lossy())
    }

    pub fn path_if(&mut self, name: &str, path: Option<impl AsRef<Path>>) -> &mut Self {
        match path {
            Some(path) => self.path(name, path.as_ref()),
            None => self,
        }
    }

    /// An empty list defines nothing: an empty `GPU_TARGETS` would build for the compiler's default.
    pub fn list<T: ToString>(&mut self, name: &str, items: &[T]) -> &mut Self {
        let items = items.iter().map(T::to_string);
        if items.len() == 0 { self } else { self.text(name, crate::base::text::join(items, ";")) }
    }

    /// An argument that is no definition, such as a toolchain file.
    pub fn raw(&mut self, argument: impl Into<String>) -> &mut Self {
        self.arguments.push(argument.into());
        self
    }

    /// A script that fills a new cache, as `-C` takes.
    pub fn initial_cache(&mut self, file: &Path) -> &mut Self {
        self.raw(format!("-C{}", file.display()))
    }

    /// The user's own options, which come last and so win.
    pub fn user(&mut self, options: &UserOptions) -> &mut Self {
        self.user = options.clone();
        self
    }

    pub fn inherit(&mut self, options: UserOptions) -> &mut Self {
        self.inherited = options;
        self
    }

    pub fn preset(&mut self, name: &str, definitions: UserOptions) -> &mut Self {
        self.preset = definitions;
        self.raw(format!("--preset={name}"))
    }

    /// Defines `name`, even if the user's options do.
    pub fn overrule(&mut self, name: &str, value: &str) -> &mut Self {
        self.user.redefine(name, value);
        self.text(name, value)
    }

    /// The value that CMake will end up with.
    pub fn value(&self, name: &str) -> Option<&str> {
        let own = || {
            self.definitions
                .iter()
                .find(|(known, _)| known == name)
                .map(|(_, value)| value.as_str())
        };
        self.user
            .value(name)
            .or_else(own)
            .or_else(|| self.inherited.value(name).or(self.preset.value(name)))
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.value(name).is_some_and(is_true)
    }

    pub fn users(&self) -> &UserOptions {
        &self.user
    }

    /// The options that the user gave, in this run, in the one that it inherits from or in a preset.
    pub fn given(&self) -> UserOptions {
        UserOptions::joined(&[self.preset.clone(), self.inherited.clone(), self.user.clone()])
    }

    /// The arguments that a later run may inherit. The ROCm and the compilers are left out unless the user named them.
    pub fn inheritable(&self) -> Vec<String> {
        let given = self.given();
        let is_the_tools = |word: &String| {
            let is_toolchain = |name: &str| name.ends_with("_COMPILER") || name == "ROCM_PATH";
            definition_in(word)
                .is_some_and(|(name, _)| is_toolchain(name) && given.value(name).is_none())
        };
        let is_of_this_run = |word: &String| word.starts_with("-G") || word.starts_with("-U");
        self.argv()
            .into_iter()
            .filter(|word| !is_the_tools(word) && !is_of_this_run(word))
            .collect()
    }

    pub fn argv(&self) -> Vec<String> {
        let definitions = self.definitions.iter().map(|(name, value)| format!("-D{name}={value}"));
        let inherited = self.inherited.words();
        let arguments = self.arguments.iter().filter(|word| !inherited.contains(word));
        let all = inherited.iter().chain(arguments).cloned().chain(definitions);
        let all = all.chain(self.user.words().to_vec());
        if inherited.is_empty() {
            return all.collect();
        }
        // Of two equal words the later one stays, since the later definition wins.
        unique(all.rev()).into_iter().rev().collect()
    }
}

/// Whether CMake takes `value` for true.
pub fn is_true(value: &str) -> bool {
    !["", "0", "OFF", "NO", "N", "FALSE"].contains(&value.to_uppercase().as_str())
}

/// Refuses a path that CMake would split, or that its generated commands would expand.
pub fn check_path(what: &str, path: &Path) -> Result<()> {
    let Some(text) = path.to_str() else {
        refuse!("{what} {} is not valid UTF-8", path.display(); "use another path");
    };
    if text.contains("]==]") {
        refuse!("CMake cannot work with ]==] in {what} {text}"; "use a path without that");
    }
    match text.chars().find(|c| ";\"$`\\\n".contains(*c)) {
        Some(bad) => {
            refuse!("CMake cannot work with {bad:?} in {what} {text}"; "use a path without that character")
        }
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_is_kept_and_the_user_wins() {
        let mut options = CmakeOptions::new();
        options
            .user(&"-DTRACE:BOOL=OFF".parse().unwrap())
            .text("A", "x y")
            .on_if("TRACE", true)
            .on_if("B", false);
        options.list("L", &["a", "b"]).list::<&str>("EMPTY", &[]).text("A", "z").raw("-Cfile");
        assert_eq!(
            options.argv(),
            ["-Cfile", "-DA=z", "-DTRACE=ON", "-DL=a;b", "-DTRACE:BOOL=OFF"]
        );
        assert_eq!(options.value("TRACE"), Some("OFF"));
    }
}
