//! What hipify has renamed. An editor that reads the real sources needs CUDA's names to mean HIP's.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::alignment::Alignment;

#[derive(Clone, Default, PartialEq, Debug, Serialize, Deserialize)]
pub struct CudaNames {
    pub identifiers: BTreeMap<String, String>,
    /// An include that hipify only drops has an empty name here.
    pub headers: BTreeMap<String, String>,
}

impl CudaNames {
    pub fn of(alignment: &Alignment) -> CudaNames {
        let mut names = CudaNames::default();
        let pairs = alignment.origins.iter().zip(&alignment.copy);
        let pairs = pairs.filter_map(|(at, line)| Some((alignment.original.get(*at)?, line)));
        for (old, new) in pairs.filter(|(old, new)| old != new) {
            if let Some(header) = included_by(old) {
                // A line that hipify has added may have been matched with a neighbour that is still there.
                if !alignment.copy.contains(old) {
                    names
                        .headers
                        .insert(header.to_owned(), included_by(new).unwrap_or_default().to_owned());
                }
                continue;
            }
            let gone = Vec::from_iter(only_in(old, new).filter(|name| is_cudas(name)));
            let came = Vec::from_iter(only_in(new, old).filter(|name| is_hips(name)));
            if gone.len() == came.len() {
                names.identifiers.extend(
                    gone.into_iter().zip(came).map(|(old, new)| (old.to_owned(), new.to_owned())),
                );
            }
        }
        names
    }

    /// The header that every real source gets first.
    pub fn definitions(&self) -> String {
        let definitions =
            self.identifiers.iter().map(|(old, new)| format!("#define {old} {new}\n"));
        format!("#pragma once\n#include <hip/hip_runtime.h>\n{}", definitions.collect::<String>())
    }
}

/// The identifiers of `line` that the `other` line lacks.
fn only_in<'a>(line: &'a str, other: &'a str) -> impl Iterator<Item = &'a str> {
    let identifiers = |text: &'a str| text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    identifiers(line).filter(move |name| !identifiers(other).any(|known| known == *name))
}

/// hipify wraps some arguments in two macros, which stand for no name of CUDA's.
fn is_hips(name: &str) -> bool {
    let has_sign = ["hip", "roc"].iter().any(|sign| name.to_lowercase().contains(sign));
    has_sign && !["HIP_SYMBOL", "HIP_KERNEL_NAME"].contains(&name)
}

/// A script of the project's own may change other names after hipify, and a macro for those would do harm.
fn is_cudas(name: &str) -> bool {
    let name = name.trim_start_matches('_').to_lowercase();
    name.starts_with("cu") || name.starts_with("nv")
}

/// Only a name that stays inside the directory in which it is looked up counts.
fn included_by(line: &str) -> Option<&str> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
    let name = rest.split(['<', '>', '"']).nth(1)?;
    name.split('/').all(|part| !["", ".", ".."].contains(&part)).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn renamed_identifiers_and_headers_are_found_and_nothing_else() {
        let original = "#include \"own.h\"\n#include <cuda_fp16.h>\n;\n#include <../x>\ncudaFree(a, cudaSuccess);\nrun<T>(old);";
        let copy = "#include \"hip/hip_runtime.h\"\n#include \"own.h\"\n#include <hip/hip_fp16.h>\n;\n#include <y>\n\
            hipFree((void*)HIP_SYMBOL(a), hipSuccess);\nrun<T>(new);";
        let names = CudaNames::of(&Alignment::of(copy, original));
        assert!(
            names
                .definitions()
                .ends_with(">\n#define cudaFree hipFree\n#define cudaSuccess hipSuccess\n")
        );
        assert_eq!(names.headers, [("cuda_fp16.h".into(), "hip/hip_fp16.h".into())].into());
    }
}
