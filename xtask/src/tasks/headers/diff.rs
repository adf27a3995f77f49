//! Unified diffs that `git apply` and `patch -p1` take.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use similar::algorithms::{Capture, Replace, diff_slices_deadline};
use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, group_diff_ops};

const CONTEXT_LINES: usize = 3;
/// Thousands of changes in one file take quadratic time. Past this the diff is right, but longer.
const PATIENCE: Duration = Duration::from_secs(1);

/// `similar`'s own writer ends a line at a lone `\r`, which git and patch do not.
pub fn unified(name: &Path, old: &[u8], new: &[u8]) -> Vec<u8> {
    let (old, new) = (lines(old), lines(new));
    let deadline = Some(Instant::now() + PATIENCE);
    // `capture_diff_slices` also slides changes about, and then miscounts a hunk's lines.
    let mut capture = Replace::new(Capture::new());
    let Ok(()) = diff_slices_deadline(Algorithm::Myers, &mut capture, &old, &new, deadline);
    let operations = capture.into_inner().into_ops();

    let mut patch = format!("--- {}\n+++ {}\n", label("a", name), label("b", name)).into_bytes();
    for hunk in group_diff_ops(operations, CONTEXT_LINES) {
        patch.extend(format!("{}\n", UnifiedHunkHeader::new(&hunk)).bytes());
        for change in hunk.iter().flat_map(|operation| operation.iter_changes(&old, &new)) {
            patch.extend(change.tag().to_string().bytes());
            patch.extend(change.value());
            if !change.value().ends_with(b"\n") {
                patch.extend(b"\n\\ No newline at end of file\n");
            }
        }
    }
    patch
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

/// Quoted as git quotes a name, with octal escapes.
fn label(side: &str, name: &Path) -> String {
    let path = Path::new(side).join(name);
    let is_special = |byte: u8| byte.is_ascii_control() || b"\"\\".contains(&byte);
    match path.to_str().filter(|path| !path.bytes().any(is_special)) {
        // Without the tab, patch ends the name at its first space.
        Some(path) if path.contains(' ') => format!("{path}\t"),
        Some(path) => path.to_owned(),
        None => {
            let escape = |&byte: &u8| {
                if is_special(byte) || !byte.is_ascii() {
                    format!("\\{byte:03o}")
                } else {
                    char::from(byte).to_string()
                }
            };
            format!("\"{}\"", path.as_os_str().as_bytes().iter().map(escape).collect::<String>())
        }
    }
}
