//! The name by which the user called this tool.

use std::sync::OnceLock;

use super::paths;

const THROUGH_CARGO: &str = "cargo xtask";

static NAME: OnceLock<String> = OnceLock::new();

/// `program` is the first word of the command line.
pub fn remember(program: &std::path::Path) {
    let name = paths::name_of(program);
    // `cargo run` sets the variable, and Cargo starts a subcommand by its full name.
    let is_cargos = name.starts_with("cargo-")
        || std::env::var_os("CARGO_PKG_NAME").is_some_and(|it| it == env!("CARGO_PKG_NAME"));
    NAME.get_or_init(|| if is_cargos || name.is_empty() { THROUGH_CARGO.to_owned() } else { name });
}

/// Replaces `cargo xtask`, which the tool's own texts say, with the name that the user called.
pub fn as_called(text: &str) -> String {
    text.replace(THROUGH_CARGO, NAME.get().map_or(THROUGH_CARGO, String::as_str))
}
