//! GPUs as people name them on a command line: by target, product or family, or as `native`.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;

use super::detect::LocalGpus;
use super::target::{GpuTarget, GpuTargets};
use crate::base::text::{join, list_items, nearest};
use crate::exec::Executor;
use crate::rocm::Rocm;

const NATIVE: &str = "native";

#[derive(Clone, Default)]
pub struct GpuNames {
    pub named: GpuTargets,
    /// Whether this machine's GPUs are meant too.
    pub has_native: bool,
}

/// Each name, with a processor that it stands for.
fn table() -> impl Iterator<Item = (&'static str, &'static str)> {
    let rows = include_str!("names.tsv").lines().filter_map(|row| row.split_once('\t'));
    rows.flat_map(|(processor, names)| names.split(' ').map(move |name| (name, processor)))
}

/// The targets that one word stands for, each with the word's features.
fn expand(word: &str) -> Result<Vec<String>, String> {
    let (name, features) = word.split_at(word.find(':').unwrap_or(word.len()));
    let plain = |name: &str| name.to_lowercase().replace(['-', '_'], "");
    let is_meant = |known: &str| {
        plain(known) == plain(name)
            || (name.ends_with(['x', 'X']) && plain(known) == plain(name) + "all")
    };
    let known = table().filter(|(known, _)| is_meant(known));
    let targets: Vec<String> =
        known.map(|(_, processor)| format!("{processor}{features}")).collect();
    if !targets.is_empty() {
        return Ok(targets);
    }
    match name.parse::<GpuTarget>() {
        Ok(_) => Ok(vec![word.to_owned()]),
        Err(problem) => {
            let nearest = nearest(name, table().map(|(name, _)| name).chain([NATIVE]));
            Err(format!("{problem}, or name a product or a family in one word, such as {nearest}"))
        }
    }
}

impl FromStr for GpuNames {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (native, named): (Vec<&str>, Vec<&str>) =
            list_items(text).partition(|name| name.eq_ignore_ascii_case(NATIVE));
        let targets: Vec<_> = named.into_iter().map(expand).collect::<Result<_, _>>()?;
        Ok(GpuNames { named: targets.concat().join(",").parse()?, has_native: !native.is_empty() })
    }
}

/// It is shown as a list for CMake.
impl fmt::Display for GpuNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let native = self.has_native.then(|| NATIVE.to_owned());
        f.write_str(&join(self.named.0.iter().map(ToString::to_string).chain(native), ";"))
    }
}

impl From<GpuTargets> for GpuNames {
    fn from(named: GpuTargets) -> GpuNames {
        GpuNames { named, has_native: false }
    }
}

impl GpuNames {
    pub fn is_empty(&self) -> bool {
        self.named.is_empty() && !self.has_native
    }

    /// Like the compiler's own `native`, ours names the processors and none of their features.
    pub fn resolve(&self, exec: &Executor, rocm: &Rocm) -> Result<GpuTargets> {
        let mut targets = self.named.clone();
        if self.has_native {
            for local in LocalGpus::require_targets(exec, Some(rocm), "--gpu-targets")?.0 {
                if !targets.has_processor_of(&local) {
                    targets.0.push(local.without_features());
                }
            }
        }
        Ok(targets)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    fn expanded(text: &str) -> String {
        text.parse::<GpuNames>().map_or_else(|problem| problem, |names| names.to_string())
    }

    #[test]
    fn products_and_families_become_targets() {
        assert_eq!(expanded("MI300X, gfx94X-dcgpu Native\r\n"), "gfx942;native");
        assert_eq!(expanded("gfx110X-dgpu,RX-7900-XTX"), "gfx1100;gfx1101;gfx1102");
        assert_eq!(expanded("gfx120x mi250x:xnack+"), "gfx1200;gfx1201;gfx90a:xnack+");
        assert!(expanded("mi300z").ends_with("such as mi300"));
        assert!(expanded("w7900:xnack+").contains("no such feature"));
        assert!(table().all(|(name, processor)| expanded(name).contains(processor)));
    }

    #[test]
    fn whatever_is_accepted_is_a_list_of_targets() {
        check(
            texts(&["mi300", "x", "gfx94", "X-", "all", ":", "xnack+", ",", "é", "2"], 5),
            |text| {
                if let Ok(names) = text.parse::<GpuNames>() {
                    assert_eq!(names.to_string().parse(), Ok(names.named));
                }
            },
        );
    }
}
