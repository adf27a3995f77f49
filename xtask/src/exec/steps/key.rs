//! The name of a step's result: a digest of all that the result depends on.

use std::path::Path;

use crate::base::files;

pub struct Key(sha1_smol::Sha1);

impl Key {
    /// `kind` keeps steps of different kinds apart.
    pub fn new(kind: &str) -> Key {
        let mut key = Key(sha1_smol::Sha1::new());
        key.text(kind);
        key
    }

    pub fn text(&mut self, text: impl AsRef<[u8]>) -> &mut Key {
        self.0.update(&(text.as_ref().len() as u64).to_le_bytes());
        self.0.update(text.as_ref());
        self
    }

    /// By its bytes, whatever it is called. `None` if it cannot be read.
    pub fn file(&mut self, file: impl AsRef<Path>) -> Option<&mut Key> {
        Some(self.text("file").text(std::fs::read(file).ok()?))
    }

    /// By its size and time, as ccache knows a compiler.
    pub fn installed(&mut self, file: &Path) -> &mut Key {
        self.text(files::stamp(file))
    }

    /// The variables whose names have one of these starts.
    pub fn variables(&mut self, starts: &[&str]) -> &mut Key {
        let mut all: Vec<_> = std::env::vars_os().collect();
        all.sort();
        for (name, value) in all {
            if starts.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())) {
                self.text(name.as_encoded_bytes()).text(value.as_encoded_bytes());
            }
        }
        self
    }

    pub fn digest(&self) -> String {
        self.0.digest().to_string()
    }
}
