//! Which distribution this is.

use crate::base::files;

/// A field of `/etc/os-release`, such as `ID` or `PRETTY_NAME`, without its quotes.
pub fn os_release(name: &str) -> Option<String> {
    field(&files::read_best_effort("/etc/os-release"), name)
}

/// The file is a list of a shell's assignments, so the last one counts.
fn field(text: &str, name: &str) -> Option<String> {
    let value =
        text.lines().rev().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix('='))?;
    let value = shlex::split(value)?.join(" ");
    if value.is_empty() { None } else { Some(value) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_found_by_its_whole_name_and_unquoted() {
        let text = r#"
ID_LIKE="ubuntu debian"
ID=pop
#ID=other
NAME='Pop!_OS'
PRETTY_NAME="Pop \"22\""
VARIANT=""
"#;
        assert_eq!(field(text, "ID").unwrap(), "pop");
        assert_eq!(field(text, "ID_LIKE").unwrap(), "ubuntu debian");
        assert_eq!(field(text, "NAME").unwrap(), "Pop!_OS");
        assert_eq!(field(text, "PRETTY_NAME").unwrap(), "Pop \"22\"");
        assert_eq!(field(text, "VARIANT"), None);
        assert_eq!(field(text, "PRETTY"), None);
    }
}
