//! The GPUs that code built here could run on, or the reason why there are none.

use std::path::Path;

use super::target::{GpuTarget, GpuTargets};
use crate::base::format::count;
use crate::base::text::{join, list_items, unique, without_colour};
use crate::base::variables::variable;
use crate::base::{files, paths};
use crate::diagnose::for_line;
use crate::exec::Executor;
use crate::host;
use crate::rocm::Rocm;

/// rocminfo prints this after it has listed every agent.
const FINISHED: &str = "*** Done ***";
const LINES_QUOTED: usize = 3;
/// HIP obeys the first of these that is set. rocminfo has already obeyed `ROCR_VISIBLE_DEVICES`.
const FILTERS: [&str; 2] = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];

/// A GPU that a HIP program would see.
pub struct VisibleGpu {
    /// Its index among the machine's GPUs, or its UUID.
    pub id: String,
    /// The target is unknown if a filter names the GPU by its UUID.
    pub target: Option<GpuTarget>,
}

pub struct LocalGpus {
    /// There is one target for each GPU, so names may repeat.
    pub devices: Vec<GpuTarget>,
    pub origin: &'static str,
    /// Why there are no GPUs, with the cure where there is one.
    pub absence: String,
    /// Whether rocminfo failed, so that even the GPUs which the kernel lists cannot be used.
    pub is_blocked: bool,
}

impl LocalGpus {
    pub fn detect(exec: &Executor, rocm: Option<&Rocm>) -> anyhow::Result<LocalGpus> {
        let rocminfo =
            rocm.and_then(|rocm| rocm.tool("rocminfo")).or_else(|| host::find("rocminfo"));
        // rocminfo prints its errors on stdout, and some of them come with status 0.
        let (output, errors) = match rocminfo.map(|it| exec.probe(cmd!("{it}"))).transpose()? {
            Some(said) => (without_colour(&said.stdout), without_colour(&said.stderr)),
            None => Default::default(),
        };
        let system = Path::new("/");
        let (devices, origin) = if output.contains(FINISHED) {
            (agents(&output), "rocminfo")
        } else {
            (kernel_nodes(system), "the kernel's KFD topology")
        };
        let is_blocked = !output.is_empty() && !output.contains(FINISHED);
        let absence = explain_absence(&(output + &errors), system);
        Ok(LocalGpus { devices, origin, is_blocked, absence })
    }

    pub fn targets(&self) -> GpuTargets {
        GpuTargets(unique(self.devices.iter().cloned()))
    }

    /// The variable that chooses among the GPUs, with its value. An empty one hides them all.
    pub fn filter() -> Option<(&'static str, String)> {
        FILTERS.into_iter().find_map(|name| Some((name, std::env::var(name).ok()?)))
    }

    /// The GPUs that HIP can use, in its order.
    pub fn visible(&self) -> Vec<VisibleGpu> {
        if self.is_blocked || self.devices.is_empty() {
            return Vec::new();
        }
        let ids = match LocalGpus::filter() {
            Some((_, list)) => unique(list_items(&list).map(str::to_owned)),
            None => (0..self.devices.len()).map(|index| index.to_string()).collect(),
        };
        let find = |id: String| match id.parse::<usize>() {
            Ok(index) => Some(VisibleGpu { id, target: Some(self.devices.get(index)?.clone()) }),
            Err(_) => id.starts_with("GPU-").then_some(VisibleGpu { id, target: None }),
        };
        ids.into_iter().map_while(find).collect()
    }

    /// Says how many GPUs HIP sees, and why no more where that is known.
    pub fn describe_visible(&self) -> String {
        if self.is_blocked || self.devices.is_empty() {
            return format!("none can be used: {}", self.absence);
        }
        let filter = LocalGpus::filter().map(|(name, list)| format!(" with {name}={list:?}"));
        format!("HIP sees {}{}", count(self.visible().len(), "GPU"), filter.unwrap_or_default())
    }

    /// The targets to build for, or a refusal that names `flag` as the way to give them.
    pub fn require_targets(
        exec: &Executor,
        rocm: Option<&Rocm>,
        flag: &str,
    ) -> anyhow::Result<GpuTargets> {
        let gpus = LocalGpus::detect(exec, rocm)?;
        let targets = gpus.targets();
        if targets.is_empty() {
            refuse!("no local GPU was found: {}", gpus.absence; "name the GPUs to build for, as in {flag} gfx90a");
        }
        exec.report.note(format!("local GPUs: {targets} (from {})", gpus.origin));
        if let Some(pretended) = variable("HSA_OVERRIDE_GFX_VERSION") {
            exec.report.warn(format!(
                "HSA_OVERRIDE_GFX_VERSION={pretended} is set, \
                so code runs only if built for the name that it pretends"
            ));
        }
        Ok(targets)
    }
}

/// Each GPU agent's own ISA with its features; never the generic one that follows it.
fn agents(rocminfo: &str) -> Vec<GpuTarget> {
    let gpu_of = |agent: &str| {
        let fields = |name| {
            agent.lines().filter_map(move |line| line.trim().strip_prefix(name)).map(str::trim)
        };
        fields("Device Type:").next().filter(|kind| *kind == "GPU")?;
        let isas = fields("Name:").filter_map(|name| name.strip_prefix("amdgcn-amd-amdhsa--"));
        let mut targets =
            isas.chain(fields("Name:")).filter_map(|name| name.parse::<GpuTarget>().ok());
        targets.find(|target| !target.is_generic())
    };
    rocminfo.split("\nAgent ").skip(1).filter_map(gpu_of).collect()
}

fn kernel_nodes(system: &Path) -> Vec<GpuTarget> {
    let mut nodes =
        files::entries(&system.join("sys/class/kfd/kfd/topology/nodes")).unwrap_or_default();
    nodes.sort_by_key(|node| paths::name_of(node).parse::<u32>().ok());
    let target_of = |node: &std::path::PathBuf| {
        let properties = files::read_best_effort(node.join("properties"));
        let number = properties
            .lines()
            .find_map(|line| line.strip_prefix("gfx_target_version ")?.trim().parse::<u32>().ok());
        let number = number.filter(|number| *number != 0)?;
        format!("gfx{}{:x}{:x}", number / 10000, number / 100 % 100, number % 100).parse().ok()
    };
    nodes.iter().filter_map(target_of).collect()
}

fn explain_absence(rocminfo: &str, system: &Path) -> String {
    let in_container =
        [".dockerenv", "run/.containerenv"].iter().any(|marker| system.join(marker).exists());
    let has_device = ["dev/kfd", "dev/dxg"].iter().any(|device| system.join(device).exists());
    if rocminfo.contains(FINISHED) {
        return match std::env::var("ROCR_VISIBLE_DEVICES") {
            Ok(visible) => format!("ROCR_VISIBLE_DEVICES={visible:?} may hide them; unset it"),
            Err(_) => "rocminfo lists only CPUs".to_owned(),
        };
    }
    let lines = rocminfo.lines().map(str::trim).filter(|line| !line.is_empty());
    let words: Vec<&str> =
        lines.filter(|line| !line.starts_with("ROCk module is loaded")).collect();
    let known = words.iter().find_map(|line| for_line(line, &Default::default()));
    let pretended = variable("HSA_OVERRIDE_GFX_VERSION").filter(|_| !words.is_empty());
    let reason = if known.is_some() {
        known
    } else if rocminfo.contains("module is NOT") {
        Some("the amdgpu driver is not loaded".to_owned())
    } else if !has_device && (rocminfo.contains("/dev/kfd") || (in_container && words.is_empty())) {
        Some(
            "/dev/kfd is missing; start a container with --device=/dev/kfd --device=/dev/dri"
                .to_owned(),
        )
    } else if !words.is_empty() {
        pretended.map(|value| format!("check HSA_OVERRIDE_GFX_VERSION={value}"))
    } else if has_device {
        Some(format!("rocminfo is missing; {}", host::install_command("rocminfo")))
    } else {
        Some("the amdgpu driver is not loaded".to_owned())
    };
    let last_words = words[words.len().saturating_sub(LINES_QUOTED)..].join(" ");
    let quoted = (!words.is_empty()).then(|| format!("rocminfo says \"{last_words}\""));
    join(quoted.into_iter().chain(reason), "; ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};
    use crate::base::scratch::tree;

    const CPU: &str = "\nAgent 1  \n  Name:  AMD Ryzen w/ Radeon gfx\n  Device Type:   CPU  \n";
    const NPU: &str = "\nAgent 4\n  Name:  aie2\n  Device Type:   DSP\n";
    const MI300: &str = "\nAgent 2\n  Name:  gfx942 \n  Marketing Name: MI300X\n  Device Type:  GPU \n      Name:  \
        amdgcn-amd-amdhsa--gfx9-4-generic:xnack-\n      Name:  amdgcn-amd-amdhsa--gfx942:sramecc+:xnack- \n";
    const INTEGRATED: &str = "\nAgent 3\n  Name:  gfx1036\n  Device Type:  GPU\n      Name:  \
        amdgcn-amd-amdhsa--gfx1036\n      Name:  amdgcn-amd-amdhsa--gfx10-3-generic\n";

    #[test]
    fn any_mix_of_agents_gives_exactly_its_gpus() {
        check(texts(&[CPU, NPU, MI300, INTEGRATED], 9), |output| {
            let found = agents(&output);
            let times = |name: &str| found.iter().filter(|gpu| gpu.to_string() == name).count();
            assert_eq!(times("gfx942:sramecc+:xnack-"), output.matches(MI300).count());
            assert_eq!(times("gfx1036"), output.matches(INTEGRATED).count());
            assert_eq!(found.len(), times("gfx1036") + times("gfx942:sramecc+:xnack-"));
        });
    }

    #[test]
    fn kernel_nodes_are_decoded_in_numeric_order() {
        let system = tree(&[
            ("sys/class/kfd/kfd/topology/nodes/0/properties", "gfx_target_version 0\n"),
            ("sys/class/kfd/kfd/topology/nodes/10/properties", "gfx_target_version 110501\n"),
            (
                "sys/class/kfd/kfd/topology/nodes/2/properties",
                "simd_count 4\ngfx_target_version 90010\n",
            ),
        ]);
        assert_eq!(join(kernel_nodes(system.path()), " "), "gfx90a gfx1151");
    }

    #[test]
    fn each_absence_has_its_reason() {
        let bare = tree(&[]);
        for (output, reason) in [
            ("ROCk module is NOT loaded, possibly no GPU devices", "driver"),
            ("Unable to open /dev/kfd read-write: Permission denied", "usermod"),
            ("ROCk module is loaded\nA reason that is new", "says \"A reason that is new\""),
            ("Unable to open /dev/kfd read-write: No such file or directory", "--device"),
            (
                "hsa api call failure at: x\nCall returned HSA_STATUS_ERROR_OUT_OF_RESOURCES",
                "OUT_OF_RESOURCES",
            ),
        ] {
            assert!(explain_absence(output, bare.path()).contains(reason), "{output}");
        }
        assert!(explain_absence("", tree(&[(".dockerenv", "")]).path()).contains("--device"));
    }
}
