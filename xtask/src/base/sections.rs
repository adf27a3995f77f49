//! The sections of a 64-bit little-endian ELF file.

use std::ops::Range;

pub const MAGIC: &[u8; 6] = b"\x7fELF\x02\x01";
const HEADER_SIZE: usize = 64;
const SHT_NOBITS: usize = 8;
const SHF_ALLOC: usize = 2;
const SHF_COMPRESSED: usize = 0x800;
/// In place of the index of the names' section, when that is too large for the file's header.
const SHN_XINDEX: usize = 0xffff;

pub struct Section {
    pub name: String,
    /// Of its bytes in the file.
    pub range: Range<usize>,
    /// Where the loader puts it, if it does.
    pub address: Option<usize>,
    pub is_compressed: bool,
}

/// `None` unless `file` is a whole ELF file.
pub fn of(file: &[u8]) -> Option<Vec<Section>> {
    if !file.starts_with(MAGIC) {
        return None;
    }
    let table = file.get(number(file, 40..48)?..)?;
    // An object with very many sections has these two in its first one.
    let count = number(file, 60..62).filter(|count| *count != 0).or(number(table, 32..40))?;
    let names_index =
        number(file, 62..64).filter(|it| *it != SHN_XINDEX).or(number(table, 40..44))?;
    let headers: Vec<&[u8]> =
        table.get(..count.checked_mul(HEADER_SIZE)?)?.chunks(HEADER_SIZE).collect();
    let range = |header: &[u8]| {
        if number(header, 4..8)? == SHT_NOBITS || number(header, 4..8)? == 0 {
            return Some(0..0);
        }
        let start = number(header, 24..32)?;
        let end = start.checked_add(number(header, 32..40)?)?;
        (end <= file.len()).then_some(start..end)
    };
    let names = &file[range(headers.get(names_index)?)?];
    let section = |header: &&[u8]| {
        let name = names.get(number(header, 0..4)?..)?.split(|byte| *byte == 0).next()?;
        let is_loaded = number(header, 8..16)? & SHF_ALLOC != 0;
        Some(Section {
            name: String::from_utf8_lossy(name).into_owned(),
            range: range(header)?,
            address: is_loaded.then_some(number(header, 16..24)?),
            is_compressed: number(header, 8..16)? & SHF_COMPRESSED != 0,
        })
    };
    headers.iter().map(section).collect()
}

pub fn number(bytes: &[u8], range: Range<usize>) -> Option<usize> {
    Some(bytes.get(range)?.iter().rev().fold(0, |number, byte| number << 8 | usize::from(*byte)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_programs_sections_are_found_and_damage_never_leads_outside_it() {
        let mut file = std::fs::read("/bin/sh").unwrap();
        let text = of(&file).unwrap().into_iter().find(|section| section.name == ".text").unwrap();
        assert!(text.address.is_some() && !text.range.is_empty());
        assert!(of(&file[..file.len() - 1]).is_none());

        let (mut random, table) = (fastrand::Rng::with_seed(14), number(&file, 40..48).unwrap());
        for _ in 0..2000 {
            let at =
                if random.bool() { random.usize(..64) } else { random.usize(table..file.len()) };
            let old = std::mem::replace(&mut file[at], random.u8(..));
            assert!(
                of(&file).iter().flatten().all(|section| file.get(section.range.clone()).is_some())
            );
            file[at] = old;
        }
    }
}
