//! Compiler targets such as `gfx90a:xnack-`.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use crate::base::text::{join, list_items, unique};
use crate::exec::Executor;

/// LLVM's list keeps growing, so a name that is not here only warns.
const KNOWN: &str = "\
    600 601 602 700 701 702 703 704 705 801 802 803 805 810 900 902 904 906 908 909 90a 90c 940 941 942 950 \
    1010 1011 1012 1013 1030 1031 1032 1033 1034 1035 1036 1100 1101 1102 1103 1150 1151 1152 1153 1154 \
    1170 1171 1172 1200 1201 1250 1250-strict 1251 1310 \
    9-generic 9-4-generic 10-1-generic 10-3-generic 11-generic 11-7-generic 12-generic 12-5-generic 13-generic";

/// The CMake variable that lists the targets, and its earlier name.
pub const TARGET_VARIABLES: [&str; 2] = ["GPU_TARGETS", "AMDGPU_TARGETS"];

/// Prefixes of the processors that have neither xnack nor sramecc.
const WITHOUT_FEATURES: [&str; 9] = [
    "gfx103",
    "gfx110",
    "gfx115",
    "gfx117",
    "gfx120",
    "gfx10-3-",
    "gfx11-",
    "gfx12-generic",
    PORTABLE,
];
/// Prefixes of the processors that have xnack with every compiler.
const WITH_XNACK: [&str; 5] = ["gfx801", "gfx810", "gfx9", "gfx101", "gfx10-1-"];
/// Each generic target, with the prefixes of the processors that run its code.
const FAMILIES: [(&str, &[&str]); 9] = [
    ("gfx9-generic", &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"]),
    ("gfx9-4-generic", &["gfx94", "gfx950"]),
    ("gfx10-1-generic", &["gfx101"]),
    ("gfx10-3-generic", &["gfx103"]),
    ("gfx11-generic", &["gfx110", "gfx115"]),
    ("gfx11-7-generic", &["gfx117"]),
    ("gfx12-generic", &["gfx120"]),
    ("gfx12-5-generic", &["gfx125"]),
    ("gfx13-generic", &["gfx13"]),
];

const PORTABLE: &str = "amdgcnspirv";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GpuTarget(String);

impl GpuTarget {
    /// The name without its features.
    pub fn processor(&self) -> &str {
        self.0.split(':').next().unwrap_or_default()
    }

    /// The features, such as `xnack+`, in clang's order.
    fn features(&self) -> BTreeSet<&str> {
        self.0.split(':').skip(1).collect()
    }

    fn states(&self, feature: &str) -> bool {
        let name = feature.trim_end_matches(['+', '-']);
        self.features().iter().any(|own| own.starts_with(name))
    }

    pub fn has_xnack(&self) -> bool {
        WITH_XNACK.iter().any(|start| self.processor().starts_with(start))
    }

    /// Whether its code is compiled at run time, for whichever GPU loads it.
    pub fn is_portable(&self) -> bool {
        self.0 == PORTABLE
    }

    fn can_have_no_features(&self) -> bool {
        WITHOUT_FEATURES.iter().any(|start| self.processor().starts_with(start))
    }

    pub fn forbids_xnack(&self) -> bool {
        self.features().contains("xnack-")
    }

    pub fn without_features(&self) -> GpuTarget {
        GpuTarget(self.processor().to_owned())
    }

    pub fn without_xnack(&self) -> GpuTarget {
        GpuTarget(join(self.0.split(':').filter(|part| !part.starts_with("xnack")), ":"))
    }

    /// A GPU that lacks the feature stays as it is.
    pub fn with_xnack(&self) -> GpuTarget {
        if self.has_xnack() {
            GpuTarget(format!("{}:xnack+", self.without_xnack()))
        } else {
            self.clone()
        }
    }

    pub fn is_same_as(&self, other: &GpuTarget) -> bool {
        self.processor() == other.processor() && self.features() == other.features()
    }

    /// Code that does not state a feature runs either way.
    pub fn runs_on(&self, gpu: &GpuTarget) -> bool {
        let fits = |feature: &&str| gpu.features().contains(feature) || !gpu.states(feature);
        self.is_for_processor_of(gpu) && self.features().iter().all(fits)
    }

    /// Whether code that was built for `name` has this processor, and at least these features.
    pub fn selects(&self, name: &str) -> bool {
        let built = GpuTarget(name.to_owned());
        self.processor() == built.processor() && self.features().is_subset(&built.features())
    }

    pub fn is_for_processor_of(&self, gpu: &GpuTarget) -> bool {
        let family = FAMILIES.iter().filter(|(generic, _)| *generic == self.processor());
        let mut members = family.flat_map(|(_, members)| *members);
        self.processor() == gpu.processor()
            || members.any(|start| gpu.processor().starts_with(start))
    }

    /// Each way in which a GPU of this name may be set up, with both features stated.
    pub fn modes(&self) -> Vec<GpuTarget> {
        let mut modes = vec![self.clone()];
        for feature in ["sramecc", "xnack"].into_iter().filter(|feature| !self.states(feature)) {
            let both = |mode: &GpuTarget| {
                ['+', '-'].map(|sign| GpuTarget(format!("{mode}:{feature}{sign}")))
            };
            modes = modes.iter().flat_map(both).collect();
        }
        modes
    }

    pub fn is_generic(&self) -> bool {
        self.processor().ends_with("-generic")
    }

    fn is_known(&self) -> bool {
        self.processor()
            .strip_prefix("gfx")
            .is_none_or(|model| KNOWN.split(' ').any(|known| known == model))
    }
}

impl FromStr for GpuTarget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().to_lowercase();
        let mut parts = name.split(':');
        let processor = parts.next().unwrap_or_default();
        if processor != PORTABLE && !processor.strip_prefix("gfx").is_some_and(is_model) {
            return Err(format!(
                "{text:?} is not a GPU target; write it as the compiler does, such as gfx90a or gfx942:xnack-"
            ));
        }
        let mut seen = Vec::new();
        for feature in parts {
            match feature.strip_suffix(['+', '-']) {
                Some(name @ ("xnack" | "sramecc")) if !seen.contains(&name) => seen.push(name),
                _ => {
                    return Err(format!(
                        "{text:?} has a bad feature {feature:?}; use xnack+ or xnack-, and sramecc+ or sramecc-, \
                         once each"
                    ));
                }
            }
        }
        Ok(GpuTarget(name))
    }
}

fn is_model(model: &str) -> bool {
    let is_number = |part: &str| {
        (1..=2).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit())
    };
    if let Some(family) = model.strip_suffix("-generic") {
        return family.split('-').all(is_number);
    }
    // The major number in decimal, then minor and stepping as one hexadecimal digit each.
    let model = model.strip_suffix("-strict").unwrap_or(model);
    model.bytes().all(|byte| byte.is_ascii_hexdigit())
        && is_number(&model[..model.len().saturating_sub(2)])
}

impl fmt::Display for GpuTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Targets in the order given, each once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GpuTargets(pub Vec<GpuTarget>);

impl GpuTargets {
    /// The list is empty if the definition has words of CMake's own, such as `native`.
    pub fn in_definition(value: Option<&str>) -> GpuTargets {
        value.and_then(|list| list.parse().ok()).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_processor_of(&self, target: &GpuTarget) -> bool {
        self.0.iter().any(|own| own.processor() == target.processor())
    }

    /// clang's rule: of the targets for one processor, the first in order must state every feature
    /// that another does.
    fn check_combination(&self) -> Result<(), String> {
        for target in &self.0 {
            let processor = target.processor();
            if !target.features().is_empty() && target.can_have_no_features() {
                return Err(format!(
                    "clang rejects {target}, as {processor} has no such feature; write {processor}"
                ));
            }
            let siblings = self.0.iter().filter(|other| other.processor() == processor);
            let first = siblings.min_by_key(|other| other.features()).unwrap_or(target);
            if !target.features().iter().all(|feature| first.states(feature)) {
                return Err(format!(
                    "clang rejects {first} beside {target}; give each target for {processor} the same features, \
                     as in {processor}:xnack-,{processor}:xnack+, or name it once"
                ));
            }
        }
        Ok(())
    }

    pub fn warn_of_unknown(&self, exec: &Executor) {
        for target in self.0.iter().filter(|target| !target.is_known()) {
            exec.report.warn(format!(
                "{target} is not a GPU that this release knows; the compiler decides"
            ));
        }
    }
}

impl FromStr for GpuTargets {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let targets: Result<Vec<_>, _> = list_items(text).map(str::parse).collect();
        let targets = GpuTargets(unique(targets?));
        targets.check_combination().map(|()| targets)
    }
}

impl fmt::Display for GpuTargets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&join(&self.0, ", "))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn case_and_separators_do_not_matter() {
        let separator =
            texts(&[",", ";", " ", "\r\n", "\t"], 3).prop_filter("empty", |it| !it.is_empty());
        check((separator, any::<[bool; 80]>()), |(separator, capitals)| {
            let names = ["gfx90a:xnack+", "gfx9-4-generic", "gfx90a:xnack+", "gfx1030", ""];
            let in_case =
                |(c, is_capital): (char, bool)| if is_capital { c.to_ascii_uppercase() } else { c };
            let typed: String = names.join(&separator).chars().zip(capitals).map(in_case).collect();
            let targets: GpuTargets = typed.parse().unwrap();
            assert_eq!(targets.to_string(), "gfx90a:xnack+, gfx9-4-generic, gfx1030");
        });
    }

    #[test]
    fn whatever_is_accepted_is_safe_in_a_cmake_list() {
        const PIECES: &[&str] =
            &["gfx", "90a", "1", ":", "xnack", "+", "-", "generic", "é", "$", ";", "gfx90a"];
        check(texts(PIECES, 6), |text| {
            if let Ok(GpuTarget(name)) = text.parse() {
                assert!(name.starts_with("gfx") && !name.contains(['é', '$', ';']), "{text}");
            }
        });
    }

    #[test]
    fn malformed_names_are_refused_and_new_ones_are_not() {
        for bad in [
            "90a",
            "gfx",
            "gfx9",
            "gfx90z",
            "gfx110X-all",
            "gfx90a:xnack",
            "gfx90a:xnack+:xnack-",
            "sm_80",
        ] {
            assert!(bad.parse::<GpuTarget>().is_err(), "{bad}");
        }
        assert!(!"gfx1499".parse::<GpuTarget>().unwrap().is_known());
        assert!(KNOWN.split(' ').all(is_model));
    }
}
