//! How much worse a kernel may get: the `[kernels]` section of `xtask.toml`.

use std::path::Path;

use anyhow::Result;

use super::inventory::Inventory;
use super::pattern::NamePattern;
use crate::base::settings::{self, Setting, SettingsFile, Trust, Value};
use crate::base::text::{list_items, nearest};
use crate::rocm::gpu::{GpuNames, GpuTargets};

const KEYS: [&str; 4] = ["spills", "scratch", "occupancy", "exceptions"];
const EXCEPTION_CURE: &str =
    r#"write "NAME", or GPUs and tolerances before it, as in "gfx90a spills=4: NAME""#;

/// How much more spills and scratch, and how much less occupancy, in the order of `KEYS`.
pub type Tolerances = [u64; 3];

#[derive(Default)]
pub struct Rules {
    usual: Tolerances,
    exceptions: Vec<Exception>,
}

struct Exception {
    typed: String,
    name: NamePattern,
    gpus: GpuTargets,
    tolerances: Tolerances,
}

/// Whether code for `gpu` is among that for the `wanted` ones. An empty list stands for all.
pub fn is_wanted(wanted: &GpuTargets, gpu: &str) -> bool {
    wanted.is_empty() || wanted.0.iter().any(|target| target.selects(gpu))
}

impl Exception {
    fn parse(typed: &str) -> Result<Exception, String> {
        let (conditions, name) = typed.split_once(": ").unwrap_or(("", typed));
        let conditions = conditions.to_lowercase().replace(" =", "=").replace("= ", "=");
        let (amounts, gpus): (Vec<_>, Vec<_>) =
            list_items(&conditions).partition(|word| word.contains('='));
        let mut tolerances = if amounts.is_empty() { [u64::MAX; 3] } else { [0; 3] };
        for (key, amount) in amounts.iter().filter_map(|word| word.split_once('=')) {
            let place = KEYS[..3].iter().position(|known| *known == key);
            tolerances
                [place.ok_or(format!("{key:?} is none of spills, scratch and occupancy"))?] =
                number(amount)?;
        }
        if name.trim().is_empty() {
            return Err("an exception has no name".to_owned());
        }
        let name = NamePattern::of_whole_words(name).map_err(|error| error.to_string())?;
        let gpus = gpus.join(" ").parse::<GpuNames>()?.named;
        Ok(Exception { typed: typed.to_owned(), name, gpus, tolerances })
    }
}

fn number(text: &str) -> Result<u64, String> {
    text.trim().parse().map_err(|_| format!("{text:?} is no whole number from 0 up"))
}

impl Rules {
    /// The rules of the checkout that holds `dir`.
    pub fn of(dir: &Path, trust: Trust) -> Result<Rules> {
        let mut rules = Rules::default();
        let Some(file) = settings::find(dir).filter(|_| trust != Trust::None) else {
            return Ok(rules);
        };
        let settings = SettingsFile::read(&file)?;
        settings.check_owner(trust)?;
        for Setting { line, key, value } in &settings.kernels {
            let items = match value {
                Value::One(text) => std::slice::from_ref(text),
                Value::List(items) => items,
            };
            match KEYS.iter().position(|known| known == key) {
                Some(3) => {
                    let parsed =
                        items.iter().map(|item| Exception::parse(item)).collect::<Result<_, _>>();
                    rules.exceptions = parsed
                        .map_err(|problem| settings.refusal(*line, &problem, EXCEPTION_CURE))?;
                }
                Some(place) => {
                    let refusal = |problem: String| {
                        settings.refusal(*line, &problem, &format!("write {key} = 2"))
                    };
                    rules.usual[place] = number(&items.join(",")).map_err(refusal)?;
                }
                None => {
                    let cure = format!("did you mean {}?", nearest(key, KEYS));
                    return Err(settings.refusal(
                        *line,
                        &format!("{key:?} is no setting of [kernels]"),
                        &cure,
                    ));
                }
            }
        }
        Ok(rules)
    }

    /// The largest tolerances that any rule gives this kernel.
    pub fn tolerances(&self, name: &str, gpu: &str) -> Tolerances {
        let applying =
            self.exceptions.iter().filter(|it| is_wanted(&it.gpus, gpu) && it.name.matches(name));
        applying
            .fold(self.usual, |most, it| std::array::from_fn(|at| most[at].max(it.tolerances[at])))
    }

    /// The exceptions that match none of these kernels, as they were typed.
    pub fn unused<'a>(&'a self, inventory: &'a Inventory) -> impl Iterator<Item = &'a str> {
        let is_used = |exception: &Exception| {
            inventory.kernels.values().any(|kernel| {
                kernel.codes.iter().any(|code| is_wanted(&exception.gpus, &code.gpu))
                    && exception.name.matches(&kernel.name)
            })
        };
        self.exceptions.iter().filter(move |it| !is_used(it)).map(|it| it.typed.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::property::{check, texts};

    #[test]
    fn an_exception_has_its_conditions_in_any_order_and_spelling() {
        const CONDITIONS: &[&str] = &["MI250X, ", "gfx942:xnack- ", "Spills = 4 ", "scratch=16,"];
        check(texts(CONDITIONS, 4), |conditions| {
            let exceptions = vec![Exception::parse(&format!("{conditions}: a::b<c>")).unwrap()];
            let (rules, has) = (Rules { usual: [0; 3], exceptions }, |at: usize| {
                conditions.contains(CONDITIONS[at])
            });
            let amounts = [4 * u64::from(has(2)), 16 * u64::from(has(3)), 0];
            let allowed = if amounts == [0; 3] { [u64::MAX; 3] } else { amounts };
            let on_gfx90a = if has(0) || !has(1) { allowed } else { [0; 3] };
            assert_eq!(rules.tolerances("a::b<c>(int)", "gfx90a:xnack+"), on_gfx90a);
            assert_eq!(rules.tolerances("a::bc<c>(int)", "gfx90a"), [0; 3]);
        });
    }
}
