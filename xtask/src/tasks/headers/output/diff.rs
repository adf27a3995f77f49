//! Unified diffs that `git apply` and `patch -p1` take.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use similar::algorithms::{Capture, Replace, diff_slices_deadline};
use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, group_diff_ops};

use crate::base::paths;
use crate::exec::Executor;
use crate::tasks::headers::checked::{CheckedFile, Located};
use crate::tasks::headers::project::root_of;

const CONTEXT_LINES: usize = 3;
/// Thousands of changes in one file take quadratic time. After this long the diff is right, but not minimal.
const TIME_LIMIT: Duration = Duration::from_secs(1);

pub fn show(exec: &Executor, checked: &[CheckedFile], findings: &[Located], with_unsafe: bool) {
    let here = paths::absolute(".");
    let mut patch = Vec::new();
    let mut patched = BTreeSet::new();
    for file in checked {
        let Some(fixed) = file.fixed(with_unsafe) else { continue };
        // Neither git nor patch goes through a link, or out of the directory that it runs in.
        let real = paths::resolve(&file.path);
        let top = if real.starts_with(&here) { here.clone() } else { top_for(&real) };
        if top != here {
            exec.report
                .warn(format!("apply the diff of the files under {0} in {0}", top.display()));
        }
        if patched.insert(real.clone()) {
            let name = real.strip_prefix(&top).unwrap_or(&real);
            patch.extend(unified(name, &file.source, &fixed));
        }
    }
    exec.report.document(patch);
    for Located { file, line, finding, .. } in findings {
        if finding.fix_to_make(with_unsafe).is_none() {
            exec.report.note(format!("not in the diff: {file}:{line}: {}", finding.message));
        }
    }
}

/// Chooses the directory that a diff names a file from, when the file is not below the current one.
fn top_for(file: &Path) -> PathBuf {
    let dir = file.parent().unwrap_or(file);
    root_of(dir, false).unwrap_or(dir).to_owned()
}

/// `similar`'s own writer ends a line at a lone `\r`, which git and patch do not.
fn unified(name: &Path, old: &[u8], new: &[u8]) -> Vec<u8> {
    let (old, new) = (lines(old), lines(new));
    let deadline = Some(Instant::now() + TIME_LIMIT);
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

/// Quotes a name as git does, with octal escapes.
fn label(side: &str, name: &Path) -> String {
    let path = Path::new(side).join(name);
    let is_special = |byte: u8| byte.is_ascii_control() || b"\"\\".contains(&byte);
    match path
        .to_str()
        .filter(|path| !path.contains(|c: char| c.is_control() || "\"\\".contains(c)))
    {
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
