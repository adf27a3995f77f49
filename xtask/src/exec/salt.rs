//! Digests that are no help in guessing a password that went into them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::Result;

use super::Executor;
use crate::base::fingerprint::fingerprint;
use crate::base::limits::Limit;

pub const SALT: &str = "xtask-salt";

pub struct Salt(Vec<u8>);

impl Salt {
    pub fn fingerprint(&self, value: impl AsRef<[u8]>) -> String {
        fingerprint([&self.0[..], value.as_ref()])
    }
}

impl Executor {
    /// The salt is in a file that only this user can read. If that is lost, a new one makes every digest differ.
    pub fn salt_in(&self, dir: &Path) -> Result<Salt> {
        let (file, mut salt) = (dir.join(SALT), vec![0; 32]);
        match Limit::Settings.read(&file) {
            Ok(stored) if stored.len() == salt.len() => return Ok(Salt(stored)),
            _ => File::open("/dev/urandom")?.read_exact(&mut salt)?,
        }
        if !self.dry_run {
            self.write_private(&file, &salt)?;
        }
        Ok(Salt(salt))
    }
}
