//! The figures that RCCL's kernel driver saves beside each object, for a collective that is only a function.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::code_object;
use crate::base::limits::Limit;
use crate::base::paths;
use crate::tasks::kernels::inventory::{Figures, Inventory, Kind};

pub const ENDING: &str = ".resources.json";

#[derive(Deserialize)]
struct Resources {
    mangled_name: String,
    vgpr_count: Option<u32>,
    agpr_count: Option<u32>,
    sgpr_count: Option<u32>,
    vgpr_spill_count: Option<u32>,
    sgpr_spill_count: Option<u32>,
    private_segment_fixed_size: Option<u32>,
    group_segment_fixed_size: Option<u32>,
}

/// Fills in the figures of the functions that the library has. A file of any other is left over from an older build.
pub fn add_resources(files: &[PathBuf], inventory: &mut Inventory) -> Result<()> {
    let mut saved = HashMap::new();
    for file in files {
        let read = || {
            anyhow::Ok(
                gpu_beside(file).zip(Some(serde_json::from_slice(&Limit::Text.read(file)?)?)),
            )
        };
        let found: Option<(String, serde_json::Value)> =
            read().with_context(|| format!("in {}", file.display()))?;
        // Another project may have files with such names.
        if let Some((gpu, Ok(resources))) =
            found.map(|(gpu, json)| (gpu, Resources::deserialize(json)))
        {
            saved.insert((resources.mangled_name.clone(), gpu), resources);
        }
    }
    for (symbol, function) in
        inventory.kernels.iter_mut().filter(|(_, it)| it.kind == Kind::Function)
    {
        for code in &mut function.codes {
            let Some(resources) = saved.get(&(symbol.clone(), code.gpu.clone())) else { continue };
            let agprs = resources.agpr_count.unwrap_or(0);
            code.figures = Figures {
                vgprs: resources
                    .vgpr_count
                    .and_then(|total| code_object::vector_registers(&code.gpu, total, agprs)),
                agprs: resources.vgpr_count.and(Some(agprs)),
                sgprs: resources.sgpr_count,
                vgpr_spills: resources.vgpr_spill_count,
                sgpr_spills: resources.sgpr_spill_count,
                scratch: resources.private_segment_fixed_size,
                lds: resources.group_segment_fixed_size,
                ..code.figures
            };
        }
    }
    Ok(())
}

/// Only the object says which GPU the figures are for.
fn gpu_beside(file: &Path) -> Option<String> {
    let name = paths::name_of(file);
    let stem = name.strip_suffix(ENDING)?;
    let object = [format!("{stem}.o"), stem.to_owned()].map(|name| file.with_file_name(name));
    code_object::gpu_of(&super::map(object.iter().find(|it| it.is_file())?).ok()?)
}
