//! Checking, once for each compiler, that the jobs which it lists include those for the GPU.

use anyhow::{Result, ensure};

use super::arguments::Arguments;
use super::jobs::CompilerJobs;
use crate::base::paths;
use crate::reuse::launcher::key::Key;
use crate::reuse::launcher::settings::LauncherSettings;
use crate::reuse::launcher::{action, call};

const MARK: &str = "xtask-device-side";

/// Compiles a sample with an error that only device code sees. If the compiler meets it, our preprocessors must too.
pub fn require_proof(
    settings: &LauncherSettings,
    arguments: &Arguments,
    jobs: &CompilerJobs,
) -> Result<()> {
    let mut key = Key::new(settings, "proof");
    let side_options =
        arguments.options.iter().filter(|it| it.contains("offload") || it.contains("hip"));
    let side_options = side_options.filter(|it| !it.contains('/') && !it.starts_with("-D"));
    key.text(arguments.suffix()).texts(side_options.map(|it| it.split('=').next().unwrap_or(it)));
    let key = key.texts(jobs.job_programs()).files_among(&jobs.programs)?.digest();
    if action::get(settings, key).is_some() {
        return Ok(());
    }
    settings.once_per_run(key, || {
        let scratch = settings.scratch_dir()?;
        let text =
            format!("typedef int sample;\n#ifdef __HIP_DEVICE_COMPILE__\n#error {MARK}\n#endif\n");
        let sample = arguments.for_sample(scratch.path(), &text)?;
        let meets_mark =
            |done: std::process::Output| String::from_utf8_lossy(&done.stderr).contains(MARK);
        let mut is_proven = call::capture(&mut sample.command())?.status.success();
        for mut preprocessor in
            CompilerJobs::of(settings, &sample)?.preprocessors(&sample.source)?
        {
            is_proven = is_proven || meets_mark(call::capture(&mut preprocessor)?);
        }
        let compiler = paths::name_of(&arguments.compiler);
        ensure!(is_proven, "{compiler} fails on a sample, or does not list its jobs for the GPU");
        action::put(settings, key, &[MARK]);
        Ok(())
    })
}
