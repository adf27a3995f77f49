//! Which GPU a code object is for, and how many waves of a kernel fit on it.

/// Each processor follows the number that ELF's flags have for it.
const PROCESSORS: &str = "\
    20 gfx600 21 gfx601 3a gfx602 22 gfx700 23 gfx701 24 gfx702 25 gfx703 26 gfx704 3b gfx705 28 gfx801 29 gfx802 \
    2a gfx803 3c gfx805 2b gfx810 2c gfx900 2d gfx902 2e gfx904 2f gfx906 30 gfx908 31 gfx909 3f gfx90a 32 gfx90c \
    40 gfx940 4b gfx941 4c gfx942 4f gfx950 33 gfx1010 34 gfx1011 35 gfx1012 42 gfx1013 36 gfx1030 37 gfx1031 \
    38 gfx1032 39 gfx1033 3e gfx1034 3d gfx1035 45 gfx1036 41 gfx1100 46 gfx1101 47 gfx1102 44 gfx1103 43 gfx1150 \
    4a gfx1151 55 gfx1152 58 gfx1153 48 gfx1200 4e gfx1201 49 gfx1250 5a gfx1251 51 gfx9-generic 5f gfx9-4-generic \
    52 gfx10-1-generic 53 gfx10-3-generic 54 gfx11-generic 59 gfx12-generic";
const WITH_LARGER_REGISTER_FILE: [&str; 6] =
    ["gfx1100", "gfx1101", "gfx1151", "gfx1200", "gfx1201", "gfx12-generic"];

pub fn processor(elf_flags: u32) -> Option<&'static str> {
    let number = format!("{:02x}", elf_flags & 0xff);
    PROCESSORS.split(' ').skip_while(|word| *word != number).nth(1)
}

/// The features as they follow a processor's name, from the flags of a code object of version 4 or later.
pub fn features(elf_flags: u32) -> String {
    let stated = |(name, shift): (&str, u32)| match (elf_flags >> shift) & 3 {
        2 => format!(":{name}-"),
        3 => format!(":{name}+"),
        _ => String::new(),
    };
    [("sramecc", 10), ("xnack", 8)].map(stated).concat()
}

/// Whether the accumulator registers follow the vector registers in one file.
pub fn has_one_register_file(processor: &str) -> bool {
    ["gfx90a", "gfx94", "gfx95", "gfx9-4"].iter().any(|start| processor.starts_with(start))
}

/// What a kernel asks of a GPU.
pub struct Demand {
    /// The word `COMPUTE_PGM_RSRC1` of its descriptor, which has the vector registers that each wave is really given.
    pub resources: u32,
    pub sgprs: u32,
    pub lds: u32,
    pub wave_size: u32,
    pub largest_workgroup: u32,
}

/// The part of a GPU that one workgroup runs on, for one size of wave.
struct ComputeUnit {
    simds: u32,
    waves_per_simd: u32,
    barriers: u32,
    lds: u32,
    vgprs: u32,
    /// Registers are given out in blocks of this size.
    vgpr_block: u32,
    /// The descriptor counts them in blocks of this size.
    described_block: u32,
    /// The most scalar registers with which 10 waves fit, then 9, and so on.
    sgpr_steps: &'static [u32],
}

impl ComputeUnit {
    fn of(processor: &str, demand: &Demand) -> ComputeUnit {
        let is = |starts: &[&str]| starts.iter().any(|start| processor.starts_with(start));
        let gcn = ComputeUnit {
            simds: 4,
            waves_per_simd: 10,
            barriers: 16,
            lds: if is(&["gfx6"]) { 32 << 10 } else { 64 << 10 },
            vgprs: 256,
            vgpr_block: 4,
            described_block: 4,
            sgpr_steps: if is(&["gfx6", "gfx7"]) { &[48, 56, 64, 72, 80] } else { &[80, 88, 100] },
        };
        if has_one_register_file(processor) {
            let lds = if is(&["gfx95"]) { 160 << 10 } else { gcn.lds };
            return ComputeUnit {
                waves_per_simd: 8,
                lds,
                vgprs: 512,
                vgpr_block: 8,
                described_block: 8,
                ..gcn
            };
        } else if !is(&["gfx1"]) {
            return gcn;
        }
        let (waves_per_simd, vgprs, vgpr_block) = match processor {
            _ if is(&["gfx101", "gfx10-1"]) => (20, 512, 4),
            _ if WITH_LARGER_REGISTER_FILE.contains(&processor) => (16, 768, 12),
            _ => (16, 512, 8),
        };
        // Narrow waves have twice the registers, and a workgroup processor joins two compute units.
        let (narrow, joined) =
            (if demand.wave_size == 32 { 2 } else { 1 }, 1 + ((demand.resources >> 29) & 1));
        let rdna = ComputeUnit {
            simds: 2 * joined,
            waves_per_simd,
            barriers: 16 * joined,
            lds: gcn.lds * joined,
            vgprs: vgprs * narrow,
            vgpr_block: vgpr_block * narrow,
            described_block: 4 * narrow,
            sgpr_steps: &[],
        };
        if is(&["gfx125"]) {
            return ComputeUnit {
                simds: 4,
                barriers: 16,
                lds: 320 << 10,
                described_block: 16,
                ..rdna
            };
        }
        rdna
    }

    fn waves_by_vgprs(&self, demand: &Demand) -> u32 {
        let given = ((demand.resources & 63) + 1) * self.described_block;
        self.vgprs / given.next_multiple_of(self.vgpr_block)
    }

    fn waves_by_sgprs(&self, demand: &Demand) -> u32 {
        match self.sgpr_steps.iter().filter(|most| demand.sgprs > **most).count() {
            0 => self.waves_per_simd,
            exceeded => 10 - exceeded as u32,
        }
    }

    /// As in LLVM, this is the better of the largest workgroups, and of the smallest ones grown into the free slots.
    fn waves_by_lds(&self, demand: &Demand) -> u32 {
        let (slots, by_lds) = (self.waves_per_simd * self.simds, self.lds / demand.lds.max(1));
        let waves_in_largest =
            demand.largest_workgroup.div_ceil(demand.wave_size.max(1)).clamp(1, slots);
        let smallest = slots.min(by_lds).max(1);
        let with_largest =
            (slots / waves_in_largest).min(self.barriers).min(by_lds) * waves_in_largest;
        let waves = match with_largest < smallest {
            true => smallest * (slots / smallest).min(waves_in_largest),
            false => with_largest,
        };
        waves.div_ceil(self.simds)
    }
}

/// The most waves of the kernel that one SIMD can hold.
pub fn occupancy(processor: &str, demand: &Demand) -> u32 {
    let unit = ComputeUnit::of(processor, demand);
    let limits =
        [unit.waves_by_vgprs(demand), unit.waves_by_sgprs(demand), unit.waves_by_lds(demand)];
    limits.into_iter().fold(unit.waves_per_simd, u32::min).max(1)
}
