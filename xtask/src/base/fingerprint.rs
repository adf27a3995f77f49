//! Short hashes that name things on disk.

use std::io::Read;
use std::path::Path;

/// A short name for a sequence of values that stays the same across releases.
pub fn fingerprint<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hash = sha1_smol::Sha1::new();
    for part in parts {
        hash.update(&(part.as_ref().len() as u64).to_le_bytes());
        hash.update(part.as_ref());
    }
    hash.digest().to_string()[..16].to_owned()
}

/// A piece at a time, as a library or a wheel can take gigabytes.
pub fn fingerprint_file(file: &Path) -> std::io::Result<String> {
    let opened = std::fs::File::open(file)?;
    let (mut piece, mut digests) = (Vec::new(), Vec::new());
    while (&opened).take(1 << 20).read_to_end(&mut piece)? > 0 {
        digests.push(fingerprint([&piece]));
        piece.clear();
    }
    Ok(fingerprint(digests))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fingerprints_tell_where_a_part_ends() {
        assert_ne!(fingerprint(["ab", "c"]), fingerprint(["a", "bc"]));
    }
}
