//! rocFFT's ahead-of-time kernels, which are rows of an SQLite file.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rusqlite::{Connection, OpenFlags};

use super::containers;
use crate::base::{files, paths};
use crate::tasks::kernels::inventory::Inventory;

pub const DATABASE: &str = "rocfft_kernel_cache.db";
pub const SQLITE: &[u8] = b"SQLite format 3\0";

/// The databases that `library` would load, if it is rocFFT.
pub fn databases_of(library: &Path) -> Vec<PathBuf> {
    let Some(dir) = library.parent().filter(|_| paths::name_of(library).starts_with("librocfft."))
    else {
        return Vec::new();
    };
    ["", "rocfft/", "rocfft/*/"]
        .iter()
        .flat_map(|inner| files::matching(dir, &format!("{inner}{DATABASE}")))
        .collect()
}

pub fn read(file: &Path, inventory: &mut Inventory) -> Result<()> {
    let database =
        Connection::open_with_flags(paths::absolute(file), OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    // A view or a computed column would be a program of the file's own, which need never end.
    let is_plain: bool = database.query_row(
        "SELECT (SELECT type FROM pragma_table_list('cache_v1')) IS 'table' \
         AND (SELECT hidden FROM pragma_table_xinfo('cache_v1') WHERE name = 'code') IS 0",
        [],
        |row| row.get(0),
    )?;
    ensure!(is_plain, "it is no kernel cache of rocFFT's");
    let mut query = database.prepare("SELECT code FROM cache_v1")?;
    let (mut rows, mut room) = (query.query([])?, file.metadata()?.len());
    while let Some(row) = rows.next()? {
        let code = row.get_ref(0)?.as_blob()?;
        ensure!(code.len() as u64 <= room, "its rows overlap");
        room -= code.len() as u64;
        ensure!(containers::read(code, inventory)?, "one of its rows is no code object");
    }
    Ok(())
}
