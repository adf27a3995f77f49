//! The kernels and device functions of one build, and the JSON in which they are saved.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::demangling;

pub const FORMAT: u64 = 1;
/// No input may fill the memory. The largest of ROCm's libraries stay far below both limits.
const MOST_CODES: usize = 4_000_000;
const MOST_NAME_BYTES: usize = 1 << 30;
const LONGEST_GPU_NAME: usize = 64;

/// What a kernel costs on one GPU. A function lacks the figures that the compiler keeps only for kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Figures {
    pub vgprs: Option<u32>,
    pub agprs: Option<u32>,
    pub sgprs: Option<u32>,
    pub vgpr_spills: Option<u32>,
    pub sgpr_spills: Option<u32>,
    /// Bytes for each lane.
    pub scratch: Option<u32>,
    /// Whether it needs a further stack, whose size the compiler cannot know.
    pub dynamic_stack: bool,
    /// Bytes for each workgroup.
    pub lds: Option<u32>,
    /// Waves for each SIMD.
    pub occupancy: Option<u32>,
    pub code_size: Option<u32>,
}

pub const HEADINGS: [&str; 9] = [
    "VGPRs",
    "AGPRs",
    "SGPRs",
    "VGPR spills",
    "SGPR spills",
    "scratch",
    "LDS",
    "occupancy",
    "code size",
];

impl Figures {
    /// The values are in the order of `HEADINGS`.
    pub fn values(&self) -> [Option<u32>; 9] {
        let Figures {
            vgprs,
            agprs,
            sgprs,
            vgpr_spills,
            sgpr_spills,
            scratch,
            lds,
            occupancy,
            code_size,
            ..
        } = *self;
        [vgprs, agprs, sgprs, vgpr_spills, sgpr_spills, scratch, lds, occupancy, code_size]
    }

    pub fn spills(&self) -> bool {
        self.vgpr_spills > Some(0) || self.sgpr_spills > Some(0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Kernel,
    Function,
}

/// One compiled form of a kernel. Each source file that has the kernel gives one for each GPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Code {
    pub gpu: String,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    pub kind: Kind,
    pub codes: Vec<Code>,
}

#[derive(Default, Debug, PartialEq)]
pub struct Inventory {
    /// The keys are the mangled names.
    pub kernels: BTreeMap<String, Kernel>,
    codes: usize,
    name_bytes: usize,
}

#[derive(Serialize, Deserialize)]
struct Saved<Kernels> {
    format: u64,
    kernels: Kernels,
}

impl Inventory {
    pub fn add(&mut self, symbol: &str, kind: Kind, code: Code) -> Result<()> {
        // What follows a dot, such as `.intern.` and a hash, differs from one build to the next.
        let symbol = symbol.split('.').next().filter(|start| !start.is_empty()).unwrap_or(symbol);
        self.codes += 1;
        ensure!(code.gpu.len() <= LONGEST_GPU_NAME, "a GPU's name is too long to be one");
        if let Some(kernel) = self.kernels.get_mut(symbol) {
            kernel.codes.push(code);
        } else {
            let name = demangling::readable(symbol);
            self.name_bytes += symbol.len() + name.len();
            self.kernels.insert(symbol.to_owned(), Kernel { name, kind, codes: vec![code] });
        }
        ensure!(
            self.codes <= MOST_CODES && self.name_bytes <= MOST_NAME_BYTES,
            "it has more than {MOST_CODES} kernels, or more than 1 GiB of names"
        );
        Ok(())
    }

    pub fn codes(&self) -> impl Iterator<Item = (&Kernel, &Code)> {
        self.kernels.values().flat_map(|kernel| kernel.codes.iter().map(move |code| (kernel, code)))
    }

    pub fn keep(&mut self, has_name: impl Fn(&str) -> bool, has_gpu: impl Fn(&str) -> bool) {
        self.kernels.retain(|_, kernel| {
            kernel.codes.retain(|code| has_gpu(&code.gpu));
            !kernel.codes.is_empty() && has_name(&kernel.name)
        });
    }

    pub fn to_json(&self) -> Result<String> {
        Ok(serde_json::to_string(&Saved { format: FORMAT, kernels: &self.kernels })? + "\n")
    }

    pub fn add_json(&mut self, text: &str) -> Result<()> {
        let Saved::<serde::de::IgnoredAny> { format, .. } = serde_json::from_str(text)?;
        ensure!(format <= FORMAT, "it has format {format}, and this release reads up to {FORMAT}");
        let saved: Saved<BTreeMap<String, Kernel>> = serde_json::from_str(text)?;
        for (symbol, Kernel { kind, codes, .. }) in saved.kernels {
            codes.into_iter().try_for_each(|code| self.add(&symbol, kind, code))?;
        }
        Ok(())
    }
}

#[test]
fn a_baseline_of_format_1_opens_whole() {
    let saved = include_str!("../../../../tests/fixtures/kernels/baseline-1.json");
    let mut inventory = Inventory::default();
    inventory.add_json(saved).unwrap();
    assert_eq!(inventory.to_json().unwrap(), saved);
}
