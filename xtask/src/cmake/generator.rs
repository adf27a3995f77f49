//! Choosing between Make and Ninja.

use anyhow::Result;

use crate::cmake::{Cache, UserOptions};
use crate::exec::Executor;
use crate::host;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generator {
    Make,
    Ninja,
}

/// What a command wants where `--cmake-options` names no generator.
#[derive(Clone, Copy, PartialEq)]
pub enum GeneratorWish {
    /// Make, or whichever a kept tree has.
    Usual,
    /// Ninja if it is there, and otherwise Make.
    Fastest,
    /// Ninja if it is there, and otherwise Make with a warning.
    NinjaIfThere,
    Ninja,
}

impl Generator {
    /// `kept` is the cache of a build directory that stays as it is.
    pub fn choose(
        exec: &Executor,
        user: &UserOptions,
        wish: GeneratorWish,
        kept: Option<&Cache>,
    ) -> Result<Generator> {
        let has_ninja = host::find("ninja").is_some();
        let asked = match (user.generator(), wish) {
            (Some(name), _) => Some(Generator::named(name).ok_or_else(|| {
                refusal!("cannot build with the generator {name:?}"; "use Ninja or 'Unix Makefiles'")
            })?),
            (None, GeneratorWish::Usual) => None,
            (None, _) if has_ninja || wish == GeneratorWish::Ninja => Some(Generator::Ninja),
            (None, GeneratorWish::NinjaIfThere) => {
                let cure = host::install_command("ninja");
                exec.report.warn(format!("ninja is not on the PATH, so Make builds instead; {cure}"));
                None
            }
            (None, _) => None,
        };
        let kept = kept.and_then(|cache| Generator::named(cache.value("CMAKE_GENERATOR")?));
        if let (Some(asked), Some(kept)) = (asked, kept)
            && asked != kept
        {
            let (asked, kept) = (asked.name(), kept.name());
            refuse!(
                "the build directory was made for {kept}, and is to be kept, so it cannot use {asked}";
                "use --incremental, which starts afresh when the generator changes"
            );
        }
        let generator = asked.or(kept).unwrap_or(Generator::Make);
        host::require(generator.program()).map(|_| generator)
    }

    fn named(name: &str) -> Option<Generator> {
        [Generator::Make, Generator::Ninja].into_iter().find(|generator| generator.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Generator::Make => "Unix Makefiles",
            Generator::Ninja => "Ninja",
        }
    }

    pub fn program(self) -> &'static str {
        match self {
            Generator::Make => "make",
            Generator::Ninja => "ninja",
        }
    }
}
