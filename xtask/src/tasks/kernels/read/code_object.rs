//! The kernels and functions of one ELF file for a GPU.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};
use serde::Deserialize;

use super::gpus::{self, Demand};
use crate::tasks::kernels::inventory::{Code, Figures, Inventory, Kind};

type Header = FileHeader64<LE>;

/// The type of the note that describes the kernels, in MessagePack.
const METADATA: u32 = 32;
/// The header's ABI version for code objects of version 3 and 4.
const VERSION_3: u8 = 1;
const VERSION_4: u8 = 2;
/// The place of `COMPUTE_PGM_RSRC1` in a kernel's descriptor.
const RESOURCES_AT: u64 = 48;

#[derive(Deserialize)]
struct Metadata<'a> {
    #[serde(rename = "amdhsa.kernels", borrow)]
    kernels: Vec<KernelNote<'a>>,
    #[serde(rename = "amdhsa.target", default)]
    target: &'a str,
}

#[derive(Deserialize)]
struct KernelNote<'a> {
    #[serde(rename = ".symbol")]
    descriptor: &'a str,
    #[serde(rename = ".vgpr_count")]
    vgprs: u32,
    #[serde(rename = ".agpr_count", default)]
    agprs: u32,
    #[serde(rename = ".sgpr_count")]
    sgprs: u32,
    #[serde(rename = ".vgpr_spill_count", default)]
    vgpr_spills: u32,
    #[serde(rename = ".sgpr_spill_count", default)]
    sgpr_spills: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    scratch: u32,
    #[serde(rename = ".uses_dynamic_stack", default)]
    dynamic_stack: bool,
    #[serde(rename = ".group_segment_fixed_size")]
    lds: u32,
    #[serde(rename = ".wavefront_size")]
    wave_size: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    largest_workgroup: u32,
}

pub fn is_one(bytes: &[u8]) -> bool {
    Header::parse(bytes).is_ok_and(|header| header.e_machine(LE) == elf::EM_AMDGPU)
}

/// The GPU with its features, unless it is newer than this tool.
pub fn gpu_of(bytes: &[u8]) -> Option<String> {
    let header = Header::parse(bytes).ok()?;
    let flags = header.e_flags(LE).0;
    let features =
        if header.e_ident.abi_version >= VERSION_4 { gpus::features(flags) } else { String::new() };
    Some(format!("{}{features}", gpus::processor(flags)?))
}

/// `total` is the sum with the accumulators where they share a file, after rounding up to four. Elsewhere it is the
/// larger of the two counts.
pub fn vector_registers(gpu: &str, total: u32, agprs: u32) -> Option<u32> {
    match gpus::has_one_register_file(gpu) {
        true => total.checked_sub(agprs),
        false => (agprs == 0 || total > agprs).then_some(total),
    }
}

struct Symbols<'a> {
    file: &'a [u8],
    sections: SectionTable<'a, Header>,
    by_name: HashMap<&'a str, &'a elf::Sym64<LE>>,
}

impl<'a> Symbols<'a> {
    fn of(file: &'a [u8], sections: SectionTable<'a, Header>) -> Result<Symbols<'a>> {
        let (mut by_name, mut name_bytes) = (HashMap::new(), 0);
        for kind in [elf::SHT_DYNSYM, elf::SHT_SYMTAB] {
            let table = sections.symbols(LE, file, kind)?;
            for symbol in table.iter().filter(|symbol| !symbol.is_undefined(LE)) {
                let name = table.symbol_name(LE, symbol)?;
                // Names may share their ends, but not so often that reading them would take for ever.
                name_bytes += name.len();
                ensure!(name_bytes <= 8 * file.len(), "its symbols' names overlap");
                by_name.insert(str::from_utf8(name)?, symbol);
            }
        }
        Ok(Symbols { file, sections, by_name })
    }

    fn size(&self, name: &str) -> Option<u32> {
        self.by_name.get(name)?.st_size(LE).try_into().ok()
    }

    /// From release 20 on, LLVM keeps some of a function's figures as symbols of their own.
    fn figure(&self, function: &str, figure: &str) -> Option<u32> {
        self.by_name.get(format!("{function}.{figure}").as_str())?.st_value(LE).try_into().ok()
    }

    fn resources(&self, descriptor: &str) -> Option<u32> {
        let symbol = self.by_name.get(descriptor)?;
        let section =
            self.sections.section(object::SectionIndex(symbol.st_shndx(LE).0.into())).ok()?;
        let at = symbol.st_value(LE).checked_sub(section.sh_addr(LE))?.checked_add(RESOURCES_AT)?;
        let word =
            section.data(LE, self.file).ok()?.get(usize::try_from(at).ok()?..)?.first_chunk()?;
        Some(u32::from_le_bytes(*word))
    }
}

pub fn read(file: &[u8], inventory: &mut Inventory) -> Result<()> {
    let header = Header::parse(file)?;
    ensure!(header.e_ident.abi_version >= VERSION_3, "a code object is older than version 3");
    let sections = header.sections(LE, file)?;
    ensure!(!sections.is_empty(), "a code object has no sections");
    let (notes, symbols) = (metadata(file, &sections)?, Symbols::of(file, sections)?);
    let known = gpu_of(file);
    let named = notes.iter().find_map(|note| Some(note.target.split_once("--")?.1.to_owned()));
    let gpu = known.clone().or(named).unwrap_or_else(|| "unknown".to_owned());
    let mut functions = symbols.by_name.clone();
    functions.retain(|_, symbol| symbol.st_type() == elf::STT_FUNC && symbol.st_size(LE) > 0);

    for kernel in notes.iter().flat_map(|note| &note.kernels) {
        let name = kernel.descriptor.strip_suffix(".kd").unwrap_or(kernel.descriptor);
        let resources =
            symbols.resources(kernel.descriptor).context("a kernel has no descriptor")?;
        let KernelNote { sgprs, lds, wave_size, largest_workgroup, agprs, .. } = *kernel;
        let demand = Demand { resources, sgprs, lds, wave_size, largest_workgroup };
        let processor = known.as_ref().and_then(|gpu| gpu.split(':').next());
        let figures = Figures {
            vgprs: symbols.figure(name, "num_vgpr").or(vector_registers(&gpu, kernel.vgprs, agprs)),
            agprs: Some(agprs),
            sgprs: Some(sgprs),
            vgpr_spills: Some(kernel.vgpr_spills),
            sgpr_spills: Some(kernel.sgpr_spills),
            scratch: Some(kernel.scratch),
            dynamic_stack: kernel.dynamic_stack,
            lds: Some(lds),
            occupancy: processor.map(|processor| gpus::occupancy(processor, &demand)),
            code_size: symbols.size(name),
        };
        functions.remove(name);
        inventory.add(name, Kind::Kernel, Code { gpu: gpu.clone(), figures })?;
    }
    let mut functions = Vec::from_iter(functions.into_keys());
    functions.sort_unstable();
    for name in functions {
        let figures = Figures {
            vgprs: symbols.figure(name, "num_vgpr"),
            agprs: symbols.figure(name, "num_agpr"),
            scratch: symbols.figure(name, "private_seg_size"),
            code_size: symbols.size(name),
            ..Figures::default()
        };
        inventory.add(name, Kind::Function, Code { gpu: gpu.clone(), figures })?;
    }
    Ok(())
}

/// A code object that was linked from several has a note from each.
fn metadata<'a>(file: &'a [u8], sections: &SectionTable<'a, Header>) -> Result<Vec<Metadata<'a>>> {
    let (mut found, mut note_bytes) = (Vec::new(), 0_u64);
    for section in sections.iter() {
        let Some(mut notes) = section.notes(LE, file)? else { continue };
        note_bytes = note_bytes.saturating_add(section.sh_size(LE));
        ensure!(note_bytes <= file.len() as u64, "its notes overlap");
        while let Some(note) = notes.next()? {
            if note.name() == b"AMDGPU" && note.n_type(LE).0 == METADATA {
                let mut reader = rmp_serde::Deserializer::from_read_ref(note.desc());
                reader.set_max_depth(32);
                found.push(
                    Metadata::deserialize(&mut reader)
                        .context("a note on the kernels is damaged")?,
                );
            }
        }
    }
    Ok(found)
}
