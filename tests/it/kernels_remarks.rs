//! The compiler's own remarks as an oracle for each figure of `kernels list`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::kernels::{compile, sample};
use crate::support::Sandbox;

/// One GPU of each family, and each with rules of its own. A compiler skips those that it does not know.
const GPUS: &str = "gfx700 gfx803 gfx900 gfx906 gfx908 gfx90a gfx942 gfx950 gfx1010 gfx1030 gfx1100 gfx1102 gfx1150 \
                    gfx1151 gfx1200 gfx1250 gfx9-4-generic gfx10-1-generic gfx11-generic gfx12-generic";
const FIGURES: [(&str, &str); 9] = [
    ("SGPRs", "sgprs"),
    ("TotalSGPRs", "sgprs"),
    ("VGPRs", "vgprs"),
    ("AGPRs", "agprs"),
    ("ScratchSize [bytes/lane]", "scratch"),
    ("Occupancy [waves/SIMD]", "occupancy"),
    ("SGPRs Spill", "sgpr_spills"),
    ("VGPRs Spill", "vgpr_spills"),
    ("LDS Size [bytes/block]", "lds"),
];

/// The figures of each function, under our names for them.
fn remarks(said: &str) -> BTreeMap<String, BTreeMap<&'static str, u64>> {
    let (mut all, mut function) = (BTreeMap::<_, BTreeMap<_, _>>::new(), "");
    let texts =
        said.lines().filter_map(|line| Some(line.split_once("remark: ")?.1.split_once(" [-R")?.0));
    for (label, value) in texts.filter_map(|text| text.trim().split_once(": ")) {
        if label == "Function Name" {
            function = value;
        } else if let Some((_, name)) = FIGURES.iter().find(|(known, _)| *known == label) {
            all.entry(function.to_owned()).or_default().insert(*name, value.parse().unwrap());
        }
    }
    all
}

/// Returns a line for each figure that differs, or `None` if the compiler does not know the GPU.
fn differences(sandbox: &Sandbox, gpu: &str, mode: &str, release: u32) -> Option<Vec<String>> {
    // Before that release, the compiler describes this GPU only in part.
    if gpu == "gfx1250" && release < 22 {
        return None;
    }
    let remarking =
        "-DALL_SHAPES -DPRESSURE=100 -Rpass-analysis=kernel-resource-usage --offload-device-only";
    let compiled =
        sandbox.bash(&compile(&format!("{remarking} --offload-arch={gpu} {mode} -c -o all.co")));
    if compiled.stderr.contains("invalid target ID")
        || compiled.stderr.contains("unsupported HIP gpu")
    {
        return None;
    }
    let expected = remarks(&compiled.succeeds().stderr);
    let listed: Value =
        serde_json::from_str(&sandbox.sh("$XTASK kernels list all.co --json")).unwrap();
    let kernels =
        listed["kernels"].as_object().unwrap().iter().filter(|(_, it)| it["kind"] == "kernel");
    let kernels = Vec::from_iter(kernels);
    assert!(kernels.len() >= 45 && expected["_Z5tightPf"]["vgpr_spills"] > 0, "{listed}");
    let mut lines = Vec::new();
    for (symbol, kernel) in kernels {
        let (code, expected) = (&kernel["codes"][0], &expected[symbol]);
        assert!(code["gpu"] == gpu && expected.len() >= 7 && code["code_size"].as_u64() > Some(0));
        let is_limited_by_registers =
            symbol.contains("registers") && symbol.contains("Li64E") && gpu.starts_with("gfx9");
        let is_known = |figure: &str| match figure {
            // Older compilers had it wrong where LDS or the size of a workgroup limits it.
            "occupancy" => release >= 21 || is_limited_by_registers,
            // For this GPU they keep only the larger of the two counts.
            "vgprs" => release >= 20 || gpu != "gfx908" || !code["vgprs"].is_null(),
            _ => true,
        };
        for (figure, value) in
            expected.iter().filter(|(figure, value)| is_known(figure) && code[figure] != **value)
        {
            lines.push(format!(
                "{gpu} {mode} {}: {figure} is {}, not {value}",
                kernel["name"], code[figure]
            ));
        }
    }
    Some(lines)
}

#[test]
fn every_figure_is_the_compilers_own_on_each_family() {
    let sandbox = sample();
    let release = sandbox.clang_release();
    let other_modes = ["gfx1010", "gfx1030", "gfx1100"]
        .into_iter()
        .flat_map(|gpu| [(gpu, "-mwavefrontsize64"), (gpu, "-mcumode")]);
    let cases = GPUS.split(' ').map(|gpu| (gpu, "")).chain(other_modes);
    let compared =
        Vec::from_iter(cases.filter_map(|(gpu, mode)| differences(&sandbox, gpu, mode, release)));
    assert!(compared.len() >= 14);
    assert_eq!(compared.concat().join("\n"), "");
}
