//! What one of a project's CMake presets sets.

use std::path::Path;

use anyhow::Result;

use super::{UserOptions, program};
use crate::exec::Executor;

#[derive(Debug, Default, PartialEq)]
pub struct Preset {
    pub definitions: UserOptions,
    pub variables: Vec<(String, String)>,
}

impl Preset {
    /// Asks CMake, which knows the rules of inheritance and of macros.
    pub fn read(exec: &Executor, source: &Path, name: &str) -> Result<Preset> {
        let cmake = program()?;
        // CMake 4 prints the preset's values only at this level.
        let mut view = cmd!("{cmake} --preset={name} -N --log-level=VERBOSE -S {source}");
        let said = exec.probe(view.current_dir(source))?;
        if !said.status.success() {
            let words = crate::base::text::join(said.stderr.split_whitespace(), " ");
            refuse!("the preset {name} cannot be used: {words}"; "`cmake --list-presets` shows this checkout's");
        }
        Ok(Preset::parse(&said.stdout))
    }

    fn parse(view: &str) -> Preset {
        let (cache, environment) =
            view.split_once("Preset environment variables:\n").unwrap_or((view, ""));
        let definitions = entries(cache).map(|(name, value)| format!("-D{name}={value}")).collect();
        let variables =
            entries(environment).map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Preset { definitions: UserOptions(definitions), variables }
    }
}

/// Each entry is `NAME="value"`, indented. CMake escapes nothing, and a value may span lines.
fn entries(section: &str) -> impl Iterator<Item = (&str, &str)> {
    let body = section.split_once("\n  ").map_or("", |(_, body)| body.trim_end());
    body.strip_suffix('"')
        .unwrap_or(body)
        .split("\"\n  ")
        .filter_map(|entry| entry.split_once("=\""))
}

#[test]
fn any_value_comes_back_whole() {
    use crate::base::property::{check, texts};
    check(texts(&["a", " b", "\"", "\nc", "=", "é", ";"], 6), |value| {
        let view = format!(
            "Preset CMake variables:\n\n  A=\"{value}\"\n  B:BOOL=\"ON\"\n\nPreset environment variables:\n\n  C=\"{value}\"\n\n"
        );
        let definitions = UserOptions(vec![format!("-DA={value}"), "-DB:BOOL=ON".to_owned()]);
        assert_eq!(
            Preset::parse(&view),
            Preset { definitions, variables: vec![("C".to_owned(), value)] }
        );
    });
}
