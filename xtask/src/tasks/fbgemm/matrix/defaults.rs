//! Upstream's lists of versions, from the checkout's integration script where there is one.

use std::path::Path;

use anyhow::Result;

use crate::base::files;
use crate::base::text::join;
use crate::tasks::fbgemm::{Backend, FbgemmCheckout};

const SCRIPT: &str = ".github/scripts/fbgemm_gpu_integration.bash";

/// Holds the text of the script, which is read and never run.
pub struct UpstreamLists(String);

impl UpstreamLists {
    /// `--list` needs no checkout, and a run refuses a missing one later.
    pub fn of(source: Option<&Path>) -> Result<UpstreamLists> {
        let script = FbgemmCheckout::open(source).ok().map(|checkout| checkout.root.join(SCRIPT));
        Ok(UpstreamLists(script.map(files::read_text).transpose()?.flatten().unwrap_or_default()))
    }

    pub fn pythons(&self) -> String {
        array_in(&self.0, "python_versions").unwrap_or("3.10 3.11 3.12 3.13 3.14".to_owned())
    }

    pub fn versions(&self, backend: Backend) -> String {
        let (word, assumed) = match backend {
            Backend::Cpu => return "none".to_owned(),
            Backend::Cuda => ("cuda", "12.6.3 12.8.1 12.9.1 13.0.2 13.2.0"),
            Backend::Genai => ("genai", "12.6.3 12.8.1 13.0.2 13.2.0"),
            Backend::Rocm | Backend::GenaiRocm => ("rocm", "7.0 7.1"),
        };
        let test = format!("== \"{word}\" ]; then");
        let mut branches = self.0.split(&test).skip(1);
        let listed =
            branches.find_map(|branch| array_in(branch.split("elif ").next()?, "variant_versions"));
        listed.unwrap_or(assumed.to_owned())
    }
}

/// The versions in the first `NAME=( ... )` of a shell script.
fn array_in(script: &str, name: &str) -> Option<String> {
    let code = script.lines().filter_map(|line| line.split('#').next());
    let code = join(code, " ");
    let items = code.split_once(&format!("{name}=("))?.1.split_once(')')?.0.split_whitespace();
    let items: Vec<&str> = items.map(|item| item.trim_matches(['"', '\''])).collect();
    let is_version = |item: &&str| item.starts_with(|c: char| c.is_ascii_digit());
    (!items.is_empty() && items.iter().all(is_version)).then(|| items.join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn an_array_gives_its_versions_and_no_comment() {
        const ITEMS: &[&str] = &[" 3.12\r\n", " \"3.13\" ", " # 9.9 (é)\n"];
        check(texts(ITEMS, 5), |items| {
            let found = array_in(&format!("a=(1)\nlocal b=({items})"), "b").unwrap_or_default();
            assert_eq!(found.split_whitespace().count(), items.matches("3.1").count());
            assert!(!found.contains(['9', '"']));
        });
        assert_eq!(array_in("b=($others 3.12)", "b"), None);
    }
}
