//! Changes to the environment that a child gets.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::process::Command;

#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, Option<OsString>>);

impl Variables {
    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.0.insert(name.to_owned(), Some(value.as_ref().to_owned()));
        self
    }

    /// Only what is set is removed, so that the printed command stays short.
    pub fn unset(&mut self, name: &str) -> &mut Self {
        if std::env::var_os(name).is_some() {
            self.0.insert(name.to_owned(), None);
        }
        self
    }

    pub fn apply<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        for (name, value) in &self.0 {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}
