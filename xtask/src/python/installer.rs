//! Installing wheels with uv, or with pip where there is no uv.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Environment;
use super::journal::InstallJournal;
use super::pip_settings::PipSettings;
use super::uv_settings::UvSettings;
use crate::base::failure::Failure;
use crate::base::files;
use crate::base::version::Version;
use crate::exec::{Executor, Ours, Watch, network};

const PATIENCE: Duration = Duration::from_secs(20);

/// pip and uv say one of these when the index cannot meet a request.
const NO_SOLUTION: &[&str] =
    &["No matching distribution", "ResolutionImpossible", "No solution found"];

/// The extra index is set too, since an empty variable would not outrank those in pip's files.
pub(super) fn only_index_for_pip(index: Option<&str>) -> impl Iterator<Item = (&str, &str)> {
    index.into_iter().flat_map(|index| [("PIP_INDEX_URL", index), ("PIP_EXTRA_INDEX_URL", index)])
}

pub(super) enum Resolution {
    Installed,
    /// The index cannot meet the request, and the environment is unchanged.
    Unsatisfiable(Failure),
}

impl Resolution {
    fn require(self) -> Result<()> {
        match self {
            Resolution::Installed => Ok(()),
            Resolution::Unsatisfiable(failure) => Err(failure.into()),
        }
    }
}

pub struct Installer<'a> {
    environment: &'a Environment,
    uv: Option<PathBuf>,
}

impl<'a> Installer<'a> {
    pub fn find(environment: &'a Environment) -> Result<Self> {
        let uv = environment.find("uv");
        let pips = files::matching(&environment.prefix, "lib*/python*/site-packages/pip");
        if uv.is_none() && pips.is_empty() && environment.interpreter().exists() {
            refuse!(
                "{} has no pip, and uv is not on the PATH", environment.prefix.display();
                "install uv, or run `{} -m ensurepip`", environment.interpreter().display()
            );
        }
        Ok(Installer { environment, uv })
    }

    /// `arguments` must suit both pip and uv. `index` replaces the user's own.
    pub fn install<S: AsRef<OsStr>>(
        &self,
        exec: &Executor,
        index: Option<&str>,
        arguments: &[S],
    ) -> Result<()> {
        InstallJournal::around(exec, self.environment, || {
            self.run(exec, index, arguments)?.require()
        })
    }

    /// Unpacks one package into `dir`, in place of all that is there. The environment stays as it is.
    pub fn stage(
        &self,
        exec: &Executor,
        index: Option<&str>,
        mut arguments: Vec<OsString>,
        dir: &Path,
    ) -> Result<()> {
        // pip and uv would take half a package in `dir` for a whole one.
        exec.discard(dir, Ours::Listed(dir))?;
        arguments.extend(["--no-deps".into(), "--target".into(), dir.into()]);
        self.run(exec, index, &arguments)?.require()
    }

    pub(super) fn run<S: AsRef<OsStr>>(
        &self,
        exec: &Executor,
        index: Option<&str>,
        arguments: &[S],
    ) -> Result<Resolution> {
        network::retrying(exec, || {
            let mut command = self.command(exec, index)?;
            let ended = exec.attempt(command.args(arguments), Watch::default())?;
            if ended.succeeded() {
                return Ok(Resolution::Installed);
            }
            let mut said = ended.summary.tail();
            // pip words a broken server like a missing package, unless it is made verbose.
            if self.uv.is_none() && said.contains("from versions: none") {
                let mut command = self.command(exec, index)?;
                command.args(arguments);
                let verbose = exec.probe(command.args(["-vv", "--dry-run"]))?;
                said.extend(
                    verbose.stdout.lines().filter(|line| line.contains("Could not fetch URL")),
                );
            }
            let has_no_solution = NO_SOLUTION.iter().any(|sign| said.contains(sign));
            if has_no_solution && !network::is_transient(&said) {
                return Ok(Resolution::Unsatisfiable(ended.failure()));
            }
            Err(network::classify(ended.failure(), &said))
        })
    }

    /// Gives the installer's words if the user's index does not answer within `PATIENCE`. A real install would go
    /// on trying for minutes.
    pub fn why_index_is_unreachable(&self, exec: &Executor) -> Result<Option<Vec<String>>> {
        let (started, mut said) = (Instant::now(), Vec::new());
        let ask = || {
            let mut command = self.command(exec, None)?;
            // No such version exists, so only the index's page is fetched.
            command
                .args(["--dry-run", "pytest==0"])
                .envs([("UV_HTTP_RETRIES", "0"), ("PIP_RETRIES", "1")]);
            // pip tells of a server's error only when it is verbose.
            command.args(self.uv.is_none().then_some("-vv"));
            let time_limit = Some(PATIENCE.saturating_sub(started.elapsed()));
            let watch =
                Watch { time_limit, divert_to: Some("/dev/null".as_ref()), ..Watch::default() };
            let ended = exec.attempt(command, watch)?;
            if ended.timed_out {
                said.push(format!("there was no answer within {} seconds", PATIENCE.as_secs()));
            } else if network::is_transient(&ended.summary.tail()) {
                let tail = ended.summary.tail();
                let last = tail.lines().rfind(|line| network::is_transient(line));
                said = Vec::from_iter(last.map(str::to_owned));
                return Err(network::Unreachable.into());
            } else {
                said.clear();
            }
            Ok(())
        };
        match if exec.is_dry_run() { Ok(()) } else { network::retrying(exec, ask) } {
            Err(error) if !error.is::<network::Unreachable>() => Err(error),
            _ => Ok(Some(said).filter(|said| !said.is_empty())),
        }
    }

    /// Returns the arguments with which no `installed` package is replaced by an older one.
    pub fn downgrading_nothing(
        &self,
        exec: &Executor,
        installed: &BTreeMap<String, String>,
    ) -> Result<Vec<OsString>> {
        const FILE: &str = ".xtask-floors.txt";
        let floor = |(name, version): (&String, &String)| {
            let numbers = version.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
            let numbers = Version::find(numbers.trim_end_matches('.'))?;
            // The floor lies below the release's own pre-releases, one of which may be what is installed.
            let floor = if numbers.to_string() == *version { "" } else { ".dev0" };
            name.starts_with(char::is_alphanumeric).then(|| format!("{name}>={numbers}{floor}\n"))
        };
        let file = self.environment.prefix.join(FILE);
        exec.write(&file, installed.iter().filter_map(floor).collect::<String>())?;
        // uv splits this option's value at spaces, and runs in the prefix.
        Ok(vec!["--constraint".into(), if self.uv.is_some() { FILE.into() } else { file.into() }])
    }

    /// Returns the arguments that keep an installed package from being replaced as a dependency.
    pub fn leaving_alone(
        &self,
        exec: &Executor,
        name: &str,
        version: Option<&String>,
    ) -> Result<Vec<OsString>> {
        if self.uv.is_none() {
            return Ok(version.iter().map(|version| format!("{name}=={version}").into()).collect());
        }
        // uv does not see a virtualenv's system packages, and would meet a pin with a second copy.
        // It also splits this option's value at spaces, so the file is named from the prefix.
        let file = format!(".xtask-keep-{name}.txt");
        exec.write(
            &self.environment.prefix.join(&file),
            format!("{name} ; sys_platform == 'never'\n"),
        )?;
        Ok(vec!["--override".into(), file.into()])
    }

    /// An index goes in a variable, since any user of the machine can read a command line.
    fn command(&self, exec: &Executor, index: Option<&str>) -> Result<Command> {
        let mut command = match &self.uv {
            Some(uv) => self.uv_command(exec, uv, index)?,
            None => self.pip_command(index),
        };
        // A source distribution is built with the environment's own tools.
        command.envs(self.environment.variable("PATH").map(|path| ("PATH", path)));
        Ok(command)
    }

    fn pip_command(&self, index: Option<&str>) -> Command {
        let python = self.environment.interpreter();
        let mut command = cmd!("{python} -I -m pip install --no-input --disable-pip-version-check");
        command.envs(only_index_for_pip(index));
        command
    }

    fn uv_command(&self, exec: &Executor, uv: &Path, index: Option<&str>) -> Result<Command> {
        let python = self.environment.interpreter();
        let settings = PipSettings::read(exec, self.environment)?;
        let uvs_own = UvSettings::read()?;
        let mut variables = settings.for_uv(&uvs_own);
        let mut command = cmd!("{uv} pip install --python {python}");
        if let Some(index) = index {
            variables.retain(|name, _| !name.contains("INDEX"));
            variables.insert("UV_DEFAULT_INDEX", index.to_owned());
            // uv prefers any extra index to the default one, and no option removes those in its files.
            command.arg("--no-config");
            for (name, value) in uvs_own.carried_over {
                variables.entry(name).or_insert(value);
            }
            for other in ["UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_CONFIG_FILE"] {
                if std::env::var_os(other).is_some() {
                    command.env_remove(other);
                }
            }
        } else if settings.forbids_index() {
            command.arg("--no-index");
        }
        command.envs(variables).current_dir(&self.environment.prefix);
        Ok(command)
    }
}
