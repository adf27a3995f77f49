//! Which GPUs a build is for.

use anyhow::Result;

use crate::base::text::{list_items, unique};
use crate::cmake::UserOptions;
use crate::exec::Executor;
use crate::rocm::Rocm;
use crate::rocm::gpu::{GpuTarget, GpuTargets, LocalGpus, TARGET_VARIABLES};

/// What a command builds for when nobody names a GPU.
#[derive(Clone, Copy)]
pub enum Unnamed {
    ProjectsList,
    /// This machine's GPUs. If it has none, the refusal suggests this flag.
    LocalGpus(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Flag,
    /// `--cmake-options` defines the variable of this name.
    Definition(&'static str),
    LocalGpus,
    Project,
}

pub struct WantedTargets {
    /// The list is empty if only the project knows its targets.
    pub list: GpuTargets,
    pub origin: Origin,
}

impl WantedTargets {
    pub fn choose(
        exec: &Executor,
        flag: Option<&GpuTargets>,
        user: &UserOptions,
        rocm: &Rocm,
        unnamed: Unnamed,
    ) -> Result<WantedTargets> {
        let defined = TARGET_VARIABLES.into_iter().find_map(|name| Some((name, user.value(name)?)));
        let (list, origin) = match (defined, flag, unnamed) {
            (Some((name, list)), ..) => (parse_definition(name, list)?, Origin::Definition(name)),
            (None, Some(named), _) => (named.clone(), Origin::Flag),
            (None, None, Unnamed::LocalGpus(flag)) => {
                (LocalGpus::require_targets(exec, Some(rocm), flag)?, Origin::LocalGpus)
            }
            (None, None, Unnamed::ProjectsList) => (GpuTargets::default(), Origin::Project),
        };
        if let Origin::Definition(name) = origin {
            let mut named = flag.iter().flat_map(|named| &named.0);
            if let Some(lost) = named.find(|gpu| !list.0.iter().any(|built| built.runs_on(gpu))) {
                refuse!(
                    "{name} in --cmake-options overrides the flag that names the GPU targets, and leaves out {lost}";
                    "name the GPUs in only one of the two"
                );
            }
            if list.is_empty() {
                exec.report.warn(format!(
                    "{name} in --cmake-options is no list of GPU targets, \
                    so nothing checks what is built"
                ));
            }
        }
        if origin != Origin::LocalGpus {
            list.warn_of_unknown(exec);
        }
        Ok(WantedTargets { list, origin })
    }
}

/// A list with words of CMake's own, such as `native`, is left to the project, and counts as empty.
fn parse_definition(name: &str, list: &str) -> Result<GpuTargets> {
    if list_items(list).any(|item| item.parse::<GpuTarget>().is_err()) {
        return Ok(GpuTargets::default());
    }
    list.parse().map_err(|problem| refusal!("{name}: {problem}"; "correct it in --cmake-options"))
}

/// Adds `xnack+` to each target that supports it, since device code without it is not instrumented.
pub fn for_sanitizer(named: &GpuTargets) -> Result<GpuTargets> {
    if let Some(target) = named.0.iter().find(|target| target.forbids_xnack()) {
        refuse!("--address-sanitizer needs xnack, which {target} turns off"; "write {}", target.without_xnack());
    }
    if !named.0.iter().any(GpuTarget::has_xnack) {
        refuse!("--address-sanitizer needs xnack, which {named} lacks"; "name a GPU that has it, such as gfx942");
    }
    Ok(GpuTargets(unique(named.0.iter().map(GpuTarget::with_xnack))))
}
