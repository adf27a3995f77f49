//! The libraries that are rows of data, and any other CMake project: their `build` and `test`.

mod commands;
mod definitions;
mod flags;
mod needs;
mod plan;
mod row;
mod rows;
mod test;
mod with;

pub use self::rows::ROWS;
pub use self::with::plan_like;

pub type Build = commands::ForRow<flags::Flags>;
pub type Test = commands::ForRow<commands::TestOptions>;

/// Whether `flag`, without its dashes, sets this option in one of the libraries.
pub fn sets_option(flag: &str, option: &str) -> bool {
    ROWS.iter()
        .flat_map(row::Row::options_by_flag)
        .any(|(own, options)| own == flag && options.contains(&option))
}

pub fn is_switch(flag: &str) -> bool {
    ROWS.iter().flat_map(row::Row::options_by_flag).any(|(own, _)| own == flag)
}

#[test]
fn the_docs_have_each_row() {
    use crate::base::text::join;
    let page = include_str!("../../../../docs/libraries.md");
    for row in ROWS.iter().filter(|row| !row.is_any_project()) {
        let need = |need: &row::Need| {
            format!("{}{}", need.package, if need.is_for_clients { " for its clients" } else { "" })
        };
        let tests = match row.tested_by {
            row::Tests::CTest => "CTest".to_owned(),
            row::Tests::GoogleTest { program, usual_filter } => format!(
                "`{}`, with `{usual_filter}`",
                crate::base::paths::name_of(program.as_ref())
            ),
        };
        let line = format!(
            "| {} | `{}` | {} | {tests} |",
            row.library.name,
            row.library.project,
            join(row.needs.iter().map(need), ", ")
        );
        assert!(page.contains(&line), "docs/libraries.md lacks:\n{line}");
    }
}
