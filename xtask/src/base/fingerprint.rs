//! Short hashes of a sequence of values.

use std::io::Read;
use std::path::Path;

/// A hash for names that can be made again. Where releases must agree on one, use `stored_fingerprint`.
pub fn fingerprint<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hash = blake3::Hasher::new();
    for part in parts {
        hash.update(&(part.as_ref().len() as u64).to_le_bytes()).update(part.as_ref());
    }
    hash.finalize().to_hex()[..32].to_owned()
}

/// The fingerprint of the stored formats and of the names of locks, on which all releases must agree.
pub fn stored_fingerprint<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hash = sha1_smol::Sha1::new();
    for part in parts {
        hash.update(&(part.as_ref().len() as u64).to_le_bytes());
        hash.update(part.as_ref());
    }
    hash.digest().to_string()[..16].to_owned()
}

/// Reads the file in pieces, because a library or a wheel can take gigabytes.
pub fn stored_file_fingerprint(file: &Path) -> std::io::Result<String> {
    let opened = std::fs::File::open(file)?;
    let (mut piece, mut digests) = (Vec::new(), Vec::new());
    while (&opened).take(1 << 20).read_to_end(&mut piece)? > 0 {
        digests.push(stored_fingerprint([&piece]));
        piece.clear();
    }
    Ok(stored_fingerprint(digests))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fingerprints_tell_where_a_part_ends() {
        assert_ne!(fingerprint(["ab", "c"]), fingerprint(["a", "bc"]));
    }

    #[test]
    fn the_stored_fingerprint_is_that_of_the_first_release() {
        assert_eq!(stored_fingerprint(["ab", "c"]), "c35848f85e6e96b7");
    }
}
