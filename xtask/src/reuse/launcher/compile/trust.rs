//! Checking on a sample, once for each compiler, that the jobs which it lists tell all that it does.

use std::process::Output;

use anyhow::{Result, ensure};

use super::arguments::Arguments;
use super::jobs::CompilerJobs;
use super::running;
use crate::base::paths;
use crate::reuse::launcher::key::Key;
use crate::reuse::launcher::settings::LauncherSettings;
use crate::reuse::launcher::{action, call};

const MARK: &str = "xtask-device-side";

/// Compiles a sample with an error that only device code sees. If the compiler meets it, our preprocessors must too.
pub fn require_all_sides(
    settings: &LauncherSettings,
    arguments: &Arguments,
    jobs: &CompilerJobs,
) -> Result<()> {
    let text =
        format!("typedef int sample;\n#ifdef __HIP_DEVICE_COMPILE__\n#error {MARK}\n#endif\n");
    prove_once(settings, arguments, jobs, &text, |sample| {
        let meets_mark = |done: Output| String::from_utf8_lossy(&done.stderr).contains(MARK);
        let mut is_proven = call::capture(&mut sample.command())?.status.success();
        for mut preprocessor in
            CompilerJobs::of(settings, &sample)?.preprocessors(&sample.source)?
        {
            is_proven = is_proven || meets_mark(call::capture(&mut preprocessor)?);
        }
        let compiler = paths::name_of(&arguments.compiler);
        ensure!(is_proven, "{compiler} fails on a sample, or does not list its jobs for the GPU");
        Ok(())
    })
}

/// A script in the compiler's place may do more than start the jobs. They must give the bytes that it gives.
pub fn require_nothing_but_jobs(
    settings: &LauncherSettings,
    arguments: &Arguments,
    jobs: &CompilerJobs,
) -> Result<()> {
    let text = "__attribute__((device, used)) int on_gpu(int x) { return x + 1; }\nint on_host() { return 1; }\n";
    prove_once(settings, arguments, jobs, text, |mut sample| {
        sample.unkeyed = ["-w", "-nogpulib", "-cuid=sample"].map(str::to_owned).into();
        // Without HIP's headers the sample takes a tenth of the time, but a forced include may need them.
        if !arguments.has("-include") && !arguments.has("--include") {
            sample.unkeyed.push("-nogpuinc".to_owned());
        }
        let plain = call::capture(&mut sample.command())?;
        ensure!(plain.status.success() && plain.stdout.is_empty(), "the sample fails, or prints");
        let expected = std::fs::read(&sample.output)?;
        std::fs::remove_file(&sample.output)?;
        running::all(&CompilerJobs::of(settings, &sample)?, |job| running::capture(job.command))?;
        ensure!(std::fs::read(&sample.output)? == expected, "the jobs give other bytes");
        Ok(())
    })
}

/// `prove` gets the same compile for a source that holds `text`. A proof is stored, and a failure lasts for the run.
fn prove_once(
    settings: &LauncherSettings,
    arguments: &Arguments,
    jobs: &CompilerJobs,
    text: &str,
    prove: impl FnOnce(Arguments) -> Result<()>,
) -> Result<()> {
    let mut key = Key::new(settings, "proof");
    let side_options =
        arguments.options.iter().filter(|it| it.contains("offload") || it.contains("hip"));
    let side_options = side_options.filter(|it| !it.contains('/') && !it.starts_with("-D"));
    key.text(text).text(arguments.suffix());
    key.texts(side_options.map(|it| it.split('=').next().unwrap_or(it)));
    let key = key.texts(jobs.job_programs()).files_among(&jobs.programs)?.digest();
    if action::get(settings, key).is_some() {
        return Ok(());
    }
    settings.once_per_run(key, || {
        let scratch = settings.scratch_dir()?;
        prove(arguments.for_sample(scratch.path(), text)?)?;
        action::put(settings, key, &[MARK]);
        Ok(())
    })
}
