//! Finding the code objects in a program, a library, an archive, or clang's plain and compressed bundles.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use object::read::archive::ArchiveFile;
use ruzstd::decoding::StreamingDecoder;

use super::code_object;
use crate::base::elf;
use crate::tasks::kernels::inventory::Inventory;

/// Only 64-bit little-endian files hold code for these GPUs.
pub const ELF: &[u8] = b"\x7fELF\x02\x01";
pub const ARCHIVE: &[u8] = b"!<arch>\n";
const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
/// One source file's bundle is held in memory whole.
const LARGEST_BUNDLE: u64 = 2 << 30;
/// Real code packs to a few hundredths. With this limit, the time to unpack a file follows its size.
const LARGEST_RATIO: u64 = 4096;

/// `bytes` are a whole file, or a member of an archive. Returns false if they are of no kind that holds GPU code.
pub fn read(bytes: &[u8], inventory: &mut Inventory) -> Result<bool> {
    if bytes.starts_with(ARCHIVE) {
        for member in ArchiveFile::parse(bytes)?.members() {
            read_one(member?.data(bytes)?, inventory)?;
        }
        return Ok(true);
    }
    read_one(bytes, inventory)
}

fn read_one(bytes: &[u8], inventory: &mut Inventory) -> Result<bool> {
    if code_object::is_one(bytes) {
        code_object::read(bytes, inventory)?;
    } else if bytes.starts_with(ELF) {
        let sections = elf::sections(bytes).context("it is cut short, or has no sections")?;
        if let Some(section) = sections.into_iter().find(|section| section.name == ".hip_fatbin") {
            read_bundles(&bytes[section.range], inventory)?;
        }
    } else if bytes.starts_with(BUNDLE) || bytes.starts_with(COMPRESSED) {
        read_bundles(bytes, inventory)?;
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// The linker has put one bundle after another, with zeros between them.
fn read_bundles(mut rest: &[u8], inventory: &mut Inventory) -> Result<()> {
    while let Some(start) = rest.iter().position(|byte| *byte != 0) {
        rest = &rest[start..];
        let length = if rest.starts_with(COMPRESSED) {
            let (bundle, length) = decompress(rest).context("a compressed bundle is damaged")?;
            read_bundle(&bundle, inventory)?;
            length
        } else {
            read_bundle(rest, inventory)?
        };
        rest = &rest[length..];
    }
    Ok(())
}

/// Takes a little-endian number off the start of `bytes`.
fn number(bytes: &mut &[u8], size: usize) -> Result<u64> {
    let taken = bytes.split_off(..size).context("a bundle's header is cut short")?;
    Ok(taken.iter().rfold(0, |value, byte| value << 8 | u64::from(*byte)))
}

/// Reads the bundle at the start of `bytes`, and returns its length.
fn read_bundle(bytes: &[u8], inventory: &mut Inventory) -> Result<usize> {
    let mut header =
        bytes.strip_prefix(BUNDLE).context("its GPU code is in no bundle of clang's")?;
    let (mut end, mut claimed) = (0, 0);
    for _ in 0..number(&mut header, 8)? {
        let [offset, size, name_size] =
            [(); 3].map(|()| anyhow::Ok(usize::try_from(number(&mut header, 8)?)?));
        let (offset, size) = (offset?, size?);
        header.split_off(..name_size?).context("a bundle's header is cut short")?;
        let entry = bytes
            .get(offset..)
            .and_then(|rest| rest.get(..size))
            .context("a bundle is cut short")?;
        (end, claimed) = (end.max(offset + size), claimed + size);
        ensure!(claimed <= end, "a bundle's entries overlap");
        // The others are the host's empty one, bitcode and SPIR-V, which have no registers yet.
        if entry.starts_with(ELF) && (code_object::is_one(entry) || elf::sections(entry).is_none())
        {
            code_object::read(entry, inventory)?;
        }
    }
    Ok(end.max(bytes.len() - header.len()))
}

/// The bundle, and the length of its compressed form.
fn decompress(bytes: &[u8]) -> Result<(Vec<u8>, usize)> {
    let mut rest = &bytes[COMPRESSED.len()..];
    let (version, method) = (number(&mut rest, 2)?, number(&mut rest, 2)?);
    let (packed_size_width, size_width) = match version {
        1 => (0, 4),
        2 => (4, 4),
        3 => (8, 8),
        _ => bail!("it has version {version}, and this release reads up to 3"),
    };
    // The stream itself tells where it ends, and the last number is a hash.
    let [_, size, _] = [packed_size_width, size_width, 8].map(|width| number(&mut rest, width));
    let size = size?;
    ensure!(size <= LARGEST_BUNDLE, "it unpacks to more than 2 GiB");
    let too_dense = |packed: usize| size > (1 << 16) + packed as u64 * LARGEST_RATIO;
    ensure!(!too_dense(bytes.len()), "it claims to be far larger than real code could be");
    let mut bundle = Vec::new();
    bundle.try_reserve_exact(size as usize + 1)?;
    match method {
        0 => {
            flate2::bufread::ZlibDecoder::new(&mut rest).take(size + 1).read_to_end(&mut bundle)?
        }
        1 => {
            let mut decoder =
                StreamingDecoder::new_with_max_window_size(&mut rest, size.max(1 << 27))?;
            decoder.by_ref().take(size + 1).read_to_end(&mut bundle)?
        }
        _ => bail!("it is packed by an unknown method"),
    };
    let length = bytes.len() - rest.len();
    ensure!(bundle.len() as u64 == size && !too_dense(length), "it has another size than it says");
    Ok((bundle, length))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::base::property::check;

    /// clang 21 made this from `sample.hip` beside it, for gfx90a.
    const CODE_OBJECT: &[u8] = include_bytes!("../../../../../tests/fixtures/kernels/sample.co");

    fn bundle() -> Vec<u8> {
        let numbers = |values: &[usize]| {
            values.iter().flat_map(|it| (*it as u64).to_le_bytes()).collect::<Vec<_>>()
        };
        let mut header = [
            BUNDLE,
            &numbers(&[2, 128, 0, 4]),
            b"host",
            &numbers(&[128, CODE_OBJECT.len(), 3]),
            b"hip",
        ]
        .concat();
        header.resize(128, 0);
        [&header, CODE_OBJECT].concat()
    }

    /// Version 0 stands for a plain bundle.
    fn packed(version: u8, method: u8) -> Vec<u8> {
        let plain = bundle();
        let data = match (version, method) {
            (0, _) => return plain,
            (_, 0) => {
                let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
                encoder.write_all(&plain).unwrap();
                encoder.finish().unwrap()
            }
            _ => ruzstd::encoding::compress_to_vec(
                &plain[..],
                ruzstd::encoding::CompressionLevel::Fastest,
            ),
        };
        let [total, size] = [data.len() + 16 + 8 * usize::from(version - 1), plain.len()]
            .map(|it| (it as u64).to_le_bytes());
        let sizes = match version {
            1 => size[..4].to_vec(),
            2 => [&total[..4], &size[..4]].concat(),
            _ => [total, size].concat(),
        };
        [COMPRESSED, &[version, 0, method, 0], &sizes, &[7; 8], &data].concat()
    }

    fn kernels_in(bytes: &[u8]) -> Result<usize> {
        let mut inventory = Inventory::default();
        read(bytes, &mut inventory).map(|_| inventory.codes().count())
    }

    #[test]
    fn every_bundle_is_read_whatever_its_form_and_padding() {
        let (each, forms) = (
            kernels_in(CODE_OBJECT).unwrap(),
            [0, 1, 2, 3].map(|version| [0, 1].map(|it| packed(version, it))),
        );
        assert!(each > 1);
        check(vec((0..4_usize, 0..2_usize, 0..9_usize), 1..4), |bundles| {
            let padded = bundles.iter().map(|(version, method, zeros)| {
                [&forms[*version][*method][..], &vec![0; *zeros]].concat()
            });
            assert_eq!(
                kernels_in(&padded.collect::<Vec<_>>().concat()).unwrap(),
                each * bundles.len()
            );
        });
    }

    #[test]
    fn a_file_that_is_cut_short_is_an_error_and_no_other_damage_is_a_panic() {
        let forms = [packed(0, 0), packed(2, 0), packed(3, 1), CODE_OBJECT.to_vec()];
        let edits = vec(
            (any::<prop::sample::Index>(), prop::sample::select(&[0, 1, 0x7f, 0xdc, 0xff][..])),
            1..12,
        );
        check((0..forms.len(), any::<prop::sample::Index>(), edits), |(form, cut, edits)| {
            let mut bytes = forms[form].clone();
            let kept = BUNDLE.len() + cut.index(bytes.len() - BUNDLE.len() - 8);
            assert!(kernels_in(&bytes[..kept]).is_err(), "{form} {kept}");
            for (place, byte) in edits {
                *place.get_mut(&mut bytes) = byte;
            }
            assert!(kernels_in(&bytes).unwrap_or(0) < 100);
        });
    }
}
