//! Setting a build aside, so that CMake runs in an empty directory, and bringing back what is still good.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::names::{self, key};
use super::record::Proof;
use super::sources::Change;
use super::verdict::{Judge, describe};
use crate::base::{files, paths};
use crate::cmake::rules::Rules;
use crate::exec::{Executor, Ours};

/// Holds the whole earlier tree.
const WHOLE: &str = "xtask-earlier";
/// The same directory while it is filled or emptied, when it proves nothing.
const IN_MOTION: &str = "xtask-moving";
/// Make's digests of its dependency files. It writes them again if they are missing.
const DIGESTS: [&str; 2] = ["compiler_depend.internal", "depend.internal"];

/// After a run of CMake that failed or was stopped, puts the tree back as it was before.
pub fn recover(exec: &Executor, dir: &Path) -> Result<()> {
    let (whole, in_motion) = (dir.join(WHOLE), dir.join(IN_MOTION));
    if exec.is_dry_run() {
        return Ok(());
    }
    if paths::is_present(&in_motion) {
        return exec.delete(dir, Ours::Output(dir));
    }
    if !whole.is_dir() {
        return Ok(());
    }
    exec.rename(&whole, &in_motion)?;
    for entry in files::entries(dir)?.iter().filter(|entry| **entry != in_motion) {
        let path = key(dir, entry);
        if entry.is_dir()
            || names::is_bookkeeping(&path)
            || paths::is_present(&in_motion.join(&path))
        {
            exec.discard(entry, Ours::Output(dir))?;
        }
    }
    for entry in files::entries(&in_motion)? {
        exec.rename(&entry, &dir.join(key(&in_motion, &entry)))?;
    }
    exec.discard(&in_motion, Ours::Named)
}

/// Deletes all that the build has made, and leaves the tree as CMake made it.
pub fn discard_outputs(exec: &Executor, judge: &Judge) -> Result<()> {
    let dir = &judge.place.dir;
    let mut outputs = Vec::new();
    for path in outputs_under(dir, dir, &judge.last)? {
        if !is_users_note(exec, judge, &path)? {
            exec.check_deletable(&path, Ours::Output(dir))?;
            outputs.push(path);
        }
    }
    if exec.is_dry_run() {
        return Ok(());
    }
    outputs.iter().try_for_each(|path| exec.discard(path, Ours::Output(dir)))
}

/// The topmost files and directories that CMake did not make.
fn outputs_under(top: &Path, dir: &Path, proof: &Proof) -> Result<Vec<PathBuf>> {
    let mut outputs = Vec::new();
    for entry in files::entries(dir)? {
        let path = key(top, &entry);
        if proof.generated_dirs.contains(&path) && !entry.is_symlink() {
            outputs.extend(outputs_under(top, &entry, proof)?);
        } else if !(proof.generated.contains(&path)
            || names::is_ours(&path)
            || names::is_download(&path))
        {
            outputs.push(entry);
        }
    }
    Ok(outputs)
}

/// A file at the top of the tree that is an input of this run, or that the build has no use for.
fn is_users_note(exec: &Executor, judge: &Judge, file: &Path) -> Result<bool> {
    let dir = &judge.place.dir;
    let path = key(dir, file);
    if path.contains('/')
        || file.is_dir()
        || judge.last.generated.contains(&path)
        || names::is_bookkeeping(&path)
    {
        return Ok(false);
    }
    let is_input = exec.check_deletable(file, Ours::Output(dir)).is_err();
    Ok(is_input || !(judge.rules()?.mentions(&path) || judge.is_included(&path)?))
}

pub struct Earlier<'a> {
    judge: Judge<'a>,
    /// It had downloads, and CMake has made them anew.
    has_lost_downloads: bool,
}

impl<'a> Earlier<'a> {
    pub fn set_aside(
        exec: &Executor,
        judge: Judge<'a>,
        keeps_downloads: bool,
    ) -> Result<Earlier<'a>> {
        let dir = &judge.place.dir;
        let (whole, in_motion) = (dir.join(WHOLE), dir.join(IN_MOTION));
        judge.read_tree()?;
        let mut moved = Vec::new();
        for entry in files::entries(dir)? {
            if !is_users_note(exec, &judge, &entry)? {
                exec.check_deletable(&entry, Ours::Output(dir))?;
                moved.push(entry);
            }
        }
        let downloads: Vec<String> =
            files::entries(&dir.join("_deps"))?.iter().map(|path| key(dir, path)).collect();
        let downloads: Vec<&String> =
            downloads.iter().filter(|path| names::is_download(path)).collect();
        if !exec.is_dry_run() {
            moved
                .iter()
                .try_for_each(|entry| exec.rename(entry, &in_motion.join(key(dir, entry))))?;
            if keeps_downloads {
                downloads
                    .iter()
                    .try_for_each(|path| exec.rename(&in_motion.join(path), &dir.join(path)))?;
            }
            exec.rename(&in_motion, &whole)?;
        }
        Ok(Earlier { has_lost_downloads: !keeps_downloads && !downloads.is_empty(), judge })
    }

    /// Saves `proof`, which is of the new configuration. `doubt` is a reason to keep no output, if one is known.
    /// Returns why none was kept.
    pub fn bring_back(
        self,
        exec: &Executor,
        proof: &mut Proof,
        doubt: Option<String>,
    ) -> Result<Option<String>> {
        let (dir, last) = (&self.judge.place.dir, &self.judge.last);
        if exec.is_dry_run() {
            return Ok(doubt);
        }
        let earlier = dir.join(IN_MOTION);
        exec.rename(&dir.join(WHOLE), &earlier)?;
        let mut doubt = if last.has_outputs { doubt } else { None };
        if last.has_outputs && doubt.is_none() {
            doubt = self.restore(exec, &earlier, proof)?;
        }
        if last.has_outputs && doubt.is_none() {
            proof.take_over(exec, dir, &earlier, last)?;
        } else {
            proof.start_afresh(exec, dir)?;
        }
        proof.save(exec, dir)?;
        exec.discard(&earlier, Ours::Output(dir)).map(|()| doubt)
    }

    /// Returns the reason if nothing can be restored.
    fn restore(&self, exec: &Executor, earlier: &Path, proof: &Proof) -> Result<Option<String>> {
        let (dir, last) = (&self.judge.place.dir, &self.judge.last);
        if self.has_lost_downloads {
            return Ok(Some("CMake has fetched its downloads again".to_owned()));
        }
        if last.keys.wrappers != proof.keys.wrappers {
            return Ok(Some("the compiler changed".to_owned()));
        }
        let mut unchanged = Vec::new();
        for path in proof.generated.union(&last.generated) {
            let is_bookkeeping = names::is_bookkeeping(path);
            let change = match (last.generated.contains(path), proof.generated.contains(path)) {
                // CMake's other files must stay newer than what they were made from.
                _ if is_bookkeeping && !is_of_a_target(path) => continue,
                (true, true) if are_equal(&earlier.join(path), &dir.join(path)) => {
                    unchanged.push(path);
                    continue;
                }
                _ if is_bookkeeping => continue,
                (true, true) => Change::Edited,
                (false, _) => Change::Added,
                (_, false) => Change::Removed,
            };
            if self.judge.may_escape_build_tool(dir, &dir.join(path).to_string_lossy(), change)? {
                return Ok(Some(format!("the generated file {}", describe(path, change))));
            }
        }
        let mut outputs = outputs_under(earlier, earlier, last)?;
        if self.judge.rules()?.fingerprint() != Rules::of(dir)?.fingerprint() {
            // The build tool checks an object against its command, but would let a dropped program stay.
            let mut objects = Vec::new();
            for output in &outputs {
                let is_dir = output.is_dir() && !output.is_symlink();
                for file in if is_dir { files::files_under(output)? } else { vec![output.clone()] }
                {
                    let path = key(earlier, &file);
                    if is_object(&path) || names::is_ninjas_log(&path) {
                        objects.push(file);
                    } else if !names::is_bookkeeping(&path) && self.judge.is_included(&path)? {
                        return Ok(Some(format!("the rules changed, and they make {path}")));
                    }
                }
            }
            outputs = objects;
        }
        // The old copy has the old time, which spares whatever was made from it.
        let kept =
            unchanged.into_iter().cloned().chain(outputs.iter().map(|output| key(earlier, output)));
        for path in kept.filter(|path| !DIGESTS.contains(&names::name_of(path))) {
            if proof.generated.contains(&path) == last.generated.contains(&path)
                && !dir.join(&path).is_dir()
            {
                exec.rename(&earlier.join(&path), &dir.join(&path))?;
            }
        }
        Ok(None)
    }
}

/// False where that cannot be shown.
fn are_equal(one: &Path, other: &Path) -> bool {
    let contents = |file: &Path| {
        Some((
            file.read_link().ok(),
            file.metadata().ok()?.permissions(),
            std::fs::read(file).ok()?,
        ))
    };
    contents(one).is_some_and(|one| Some(one) == contents(other))
}

fn is_of_a_target(path: &str) -> bool {
    path.contains(".dir/")
}

fn is_object(path: &str) -> bool {
    is_of_a_target(path) && (path.ends_with(".o") || path.ends_with(".o.d"))
}
