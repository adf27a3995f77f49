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
/// The same directory once all that is good has left it.
const SPENT: &str = "xtask-spent";
/// Make's digests of its dependency files. It writes them again if they are missing.
const DIGESTS: [&str; 2] = ["compiler_depend.internal", "depend.internal"];

/// After a run of CMake that failed or was stopped, puts the tree back as it was before.
pub fn recover(exec: &Executor, dir: &Path) -> Result<()> {
    let (whole, in_motion) = (dir.join(WHOLE), dir.join(IN_MOTION));
    if exec.is_dry_run() {
        return Ok(());
    }
    discard_spent(exec, dir)?;
    if paths::is_present(&in_motion) {
        return exec.delete(dir, Ours::Output(dir));
    }
    if !whole.is_dir() {
        return Ok(());
    }
    exec.rename(&whole, &in_motion)?;
    // Those that were kept for CMake are missing from the earlier tree.
    for path in downloads_in(dir)? {
        if !paths::is_present(&in_motion.join(&path)) {
            exec.rename(&dir.join(&path), &in_motion.join(&path))?;
        }
    }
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

fn discard_spent(exec: &Executor, dir: &Path) -> Result<()> {
    // As a tree of its own, its cache tells which of its clones CMake downloaded.
    let spent = dir.join(SPENT);
    exec.discard(&spent, Ours::Output(&spent))
}

fn downloads_in(dir: &Path) -> Result<Vec<String>> {
    let entries = files::entries(&dir.join("_deps"))?;
    Ok(entries
        .iter()
        .map(|entry| key(dir, entry))
        .filter(|path| names::is_download(path))
        .collect())
}

/// Deletes all that the build has made, and leaves the tree as CMake made it. Returns false, and deletes nothing,
/// if a part cannot go by itself, such as a clone in a directory that CMake made.
pub fn discard_outputs(exec: &Executor, judge: &Judge) -> Result<bool> {
    let dir = &judge.place.dir;
    let mut outputs = Vec::new();
    for path in outputs_under(dir, dir, &judge.last)? {
        if !is_users_note(exec, judge, &path)? {
            outputs.push(path);
        }
    }
    if outputs.iter().any(|path| exec.check_deletable(path, Ours::Output(dir)).is_err()) {
        return Ok(false);
    }
    if !exec.is_dry_run() {
        outputs.iter().try_for_each(|path| exec.discard(path, Ours::Output(dir)))?;
    }
    Ok(true)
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
    // A name without a suffix, such as `log`, may be any word in a macro.
    let is_header = path.contains('.') && judge.is_included(&path)?;
    Ok(is_input || !(is_header || judge.rules()?.mentions(&path)))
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
        // What shows a clone to be a download may lie in another entry.
        let is_all_output = exec.check_deletable(dir, Ours::Output(dir)).is_ok();
        for entry in files::entries(dir)? {
            if !is_users_note(exec, &judge, &entry)? {
                if !is_all_output {
                    exec.check_deletable(&entry, Ours::Output(dir))?;
                }
                moved.push(entry);
            }
        }
        let downloads = downloads_in(dir)?;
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
        // Deleting takes a while, and a kill meanwhile must not cost the new tree.
        exec.rename(&earlier, &dir.join(SPENT))?;
        discard_spent(exec, dir).map(|()| doubt)
    }

    /// Returns the reason if nothing can be restored.
    fn restore(&self, exec: &Executor, earlier: &Path, proof: &Proof) -> Result<Option<String>> {
        let (dir, last) = (&self.judge.place.dir, &self.judge.last);
        if self.has_lost_downloads {
            return Ok(Some("CMake has fetched its downloads again".to_owned()));
        }
        let (old_rules, rules) = (self.judge.rules()?, Rules::of(dir)?);
        if last.keys.wrappers != proof.keys.wrappers
            || old_rules.make_compilers() != rules.make_compilers()
        {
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
        if old_rules.fingerprint() != rules.fingerprint() {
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
        let is_wanted = |path: &str| !DIGESTS.contains(&names::name_of(path));
        // The old copy has the old time, which spares whatever was made from it. The new one takes its place,
        // because a clone that lacks files would pass for somebody's work, which is never deleted.
        for path in unchanged.into_iter().filter(|path| is_wanted(path)) {
            let (old, new, spare) =
                (earlier.join(path), dir.join(path), earlier.join("xtask-spare"));
            exec.rename(&new, &spare)?;
            exec.rename(&old, &new)?;
            exec.rename(&spare, &old)?;
        }
        for output in &outputs {
            let path = key(earlier, output);
            if is_wanted(&path) && !proof.generated.contains(&path) && !dir.join(&path).is_dir() {
                exec.rename(output, &dir.join(&path))?;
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
