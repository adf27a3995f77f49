//! Imports point one way: down the layers, and without a cycle among the modules of any directory.
//! Only `tasks/` knows a particular library.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::PROJECT;

/// From the top down.
const LAYERS: [&str; 13] = [
    "cli", "tasks", "library", "testing", "reuse", "cmake", "python", "rocm", "host", "exec",
    "report", "diagnose", "base",
];

type ModulePath = Vec<String>;

/// Each module with its code, less its comments and unit tests.
fn all_modules() -> BTreeMap<ModulePath, String> {
    let top = format!("{PROJECT}/xtask/src/");
    let files = glob::glob(&format!("{}**/*.rs", glob::Pattern::escape(&top))).unwrap().flatten();
    let read = |file: std::path::PathBuf| {
        let name = file.strip_prefix(&top).unwrap().with_extension("");
        let path = name.iter().map(|part| part.to_str().unwrap().to_owned());
        let text = std::fs::read_to_string(&file).unwrap();
        let code = text
            .split("mod tests {")
            .next()
            .unwrap()
            .lines()
            .filter(|line| !line.trim().starts_with("//"));
        (path.filter(|part| part != "mod").collect(), code.collect::<Vec<_>>().join("\n"))
    };
    files.map(read).collect()
}

/// The modules without the entry points, which are above all layers.
fn modules() -> BTreeMap<ModulePath, String> {
    let mut modules = all_modules();
    modules.retain(|path, _| !["bin", "lib"].contains(&path[0].as_str()));
    modules
}

/// The paths in a `use` tree that starts `text`, each after `prefix`.
fn expand(prefix: &[String], text: &str) -> Vec<ModulePath> {
    let text = text.trim_start();
    if let Some(group) = text.strip_prefix('{') {
        let mut depth = 0;
        let mut starts = vec![0];
        for (at, c) in group.char_indices() {
            match c {
                '{' => depth += 1,
                '}' if depth == 0 => break,
                '}' => depth -= 1,
                ',' if depth == 0 => starts.push(at + 1),
                _ => {}
            }
        }
        return starts.into_iter().flat_map(|at| expand(prefix, &group[at..])).collect();
    }
    let (name, rest) =
        text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()));
    let path = match name {
        "crate" => Vec::new(),
        "super" => prefix[..prefix.len() - 1].to_vec(),
        "self" | "" => prefix.to_vec(),
        _ => [prefix, &[name.to_owned()]].concat(),
    };
    rest.strip_prefix("::").map_or(vec![path.clone()], |rest| expand(&path, rest))
}

fn paths_named(module: &[String], code: &str, starts: &[&str]) -> Vec<ModulePath> {
    let places = starts.iter().flat_map(|start| code.match_indices(start)).map(|(at, _)| at);
    places
        .filter(|at| !code[..*at].ends_with("::"))
        .flat_map(|at| expand(module, &code[at..]))
        .collect()
}

/// Pairs of modules in one directory, of which the first uses the second.
fn uses(modules: &BTreeMap<ModulePath, String>) -> BTreeSet<(ModulePath, ModulePath)> {
    let mut origins = BTreeMap::new();
    for (module, code) in modules {
        for origin in paths_named(module, code, &["self::"]) {
            origins.insert([module.as_slice(), &origin[origin.len() - 1..]].concat(), origin);
        }
    }
    let mut pairs = BTreeSet::new();
    for (module, code) in modules {
        for named in paths_named(module, code, &["crate::", "super::"]) {
            let used =
                (1..=named.len()).find_map(|end| origins.get(&named[..end])).unwrap_or(&named);
            let shared = module.iter().zip(used).take_while(|(own, other)| own == other).count();
            if let (Some(from), Some(to)) = (module.get(..=shared), used.get(..=shared))
                && modules.contains_key(to)
            {
                pairs.insert((from.to_vec(), to.to_vec()));
            }
        }
    }
    pairs
}

/// What is left after taking away, again and again, each use of a module that itself uses nothing,
/// or by one that nothing uses.
fn in_cycles(mut pairs: BTreeSet<(ModulePath, ModulePath)>) -> Vec<String> {
    loop {
        let before = pairs.clone();
        pairs.retain(|(from, to)| {
            before.iter().any(|pair| pair.0 == *to) && before.iter().any(|pair| pair.1 == *from)
        });
        if pairs == before {
            return pairs
                .iter()
                .map(|(from, to)| format!("{} > {}", from.join("/"), to.join("/")))
                .collect();
        }
    }
}

#[test]
fn imports_point_down_the_layers() {
    let pairs = uses(&modules());
    assert!(pairs.len() > 100);
    let depth = |name: &String| {
        LAYERS
            .iter()
            .position(|layer| layer == name)
            .unwrap_or_else(|| panic!("{name} is no layer"))
    };
    for (from, to) in pairs.iter().filter(|(from, _)| from.len() == 1) {
        assert!(depth(&from[0]) < depth(&to[0]), "{} uses {}, which is above it", from[0], to[0]);
    }
}

#[test]
fn only_the_tasks_name_a_library() {
    let is_allowed = |module: &str, line: &str| match module {
        // The help has examples.
        "cli" => line.starts_with("cargo xtask "),
        // This whole file is a unit test.
        "cli/documented" => true,
        // The names of ROCm's packages start with these words.
        _ if module.starts_with("diagnose") => line.contains(r#""amd", "rccl", "miopen""#),
        _ => false,
    };
    let mut found = Vec::new();
    for (path, code) in all_modules().iter().filter(|(path, _)| path[0] != "tasks") {
        let module = path.join("/");
        for line in code.lines().map(str::trim).filter(|line| !is_allowed(&module, line)) {
            let lower = line.to_lowercase();
            if ["rccl", "nccl", "rocfft", "fbgemm"].iter().any(|name| lower.contains(name)) {
                found.push(format!("{module}: {line}"));
            }
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn no_modules_use_each_other() {
    assert_eq!(in_cycles(uses(&modules())), [""; 0]);
}

#[test]
fn a_cycle_is_found_through_groups_and_reexports() {
    let modules = [
        ("top", "pub use self::a::Thing;"),
        ("top/a", "use crate::top::{b::{self, One}, c};"),
        ("top/b", "fn f(thing: super::Thing) {}"),
        ("top/c", ""),
    ];
    let modules =
        modules.map(|(path, code)| (path.split('/').map(str::to_owned).collect(), code.to_owned()));
    assert_eq!(in_cycles(uses(&modules.into())), ["top/a > top/b", "top/b > top/a"]);
}
