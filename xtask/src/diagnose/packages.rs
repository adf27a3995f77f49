//! What to install for something that a build did not find. The facts are in `packages.tsv`.

use crate::base::text::join;

/// `name` may be a CMake package, a pkg-config module, a program or a library.
pub fn package_cure(name: &str) -> String {
    known_cure(name).unwrap_or_else(|| {
        format!(
            "install the package that has {name}, or name its place in CMAKE_PREFIX_PATH; \
             if it is ROCm's, `cargo xtask doctor` shows the ROCm in use"
        )
    })
}

/// Gives `None` for a name that the table lacks.
pub fn known_cure(name: &str) -> Option<String> {
    let rows = include_str!("packages.tsv").lines().filter(|row| !row.starts_with('#'));
    rows.map(|row| row.split('\t').collect::<Vec<_>>()).find_map(|row| {
        let [names, debian, amd, option] = row[..] else { return None };
        names.split(',').find(|known| known.eq_ignore_ascii_case(name))?;
        let packages = [("Debian's", debian), ("AMD's", amd)].into_iter().filter(|it| it.1 != "-");
        let packages =
            join(packages.map(|(owner, it)| format!("{owner} package is {it}")), ", and ");
        let install = (!packages.is_empty()).then(|| format!("install {name}: {packages}"));
        let avoid = (option != "-").then(|| format!("add `{option}` to do without it"));
        Some(join(install.into_iter().chain(avoid), "; or "))
    })
}
