//! The files that make up a program: itself, its interpreter or its helpers, and the libraries that they load.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::call;
use super::key::Key;
use super::settings::LauncherSettings;
use crate::base::paths;
use crate::base::text::unique;
use crate::host;

/// Perl runs this once it has read a script and loaded its modules.
const LIST_MODULES: &str =
    r#"-M5; CHECK { print "$_\n" for values %INC, @DynaLoader::dl_shared_objects }"#;

/// The tools that start others from their own directory, which no job of the compiler's then names.
const HELPERS: [(&str, &[&str]); 2] = [
    ("clang-linker-wrapper", &["clang", "ld.lld", "clang-offload-bundler"]),
    ("clang-offload-bundler", &["llvm-objcopy"]),
];

/// Prefixes of the variables that a compiler's jobs, `lld` and the bundler read. The driver's show in the jobs.
const VARIABLES: [&str; 7] = [
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "COMPRESSED_BUNDLE_",
    "LLD_",
    "OFFLOAD_BUNDLER_",
    "SOURCE_DATE_EPOCH",
];

pub fn is_read_by_tools(variable: &str) -> bool {
    VARIABLES.iter().any(|start| variable.starts_with(start))
}

/// `program` is a path, or a name on the PATH. Its own file comes first.
pub fn files_of(settings: &LauncherSettings, program: &Path) -> Result<Vec<PathBuf>> {
    let path = host::find(&program.to_string_lossy());
    let path = path.with_context(|| format!("{} was not found", program.display()))?;
    let mut question = Key::new(settings, "files of a program");
    question.text(path.as_os_str().as_encoded_bytes());
    question
        .variables(|name| name == "PATH" || name.starts_with("LD_") || name.starts_with("PERL"));
    settings.once_per_run(question.digest(), || match interpreter_of(&path)? {
        None => {
            let mut files = [vec![path.clone()], libraries_of(&path, &[])?].concat();
            for helper in helpers_of(&paths::resolve(&path)) {
                files.extend(files_of(settings, &helper)?);
            }
            Ok(unique(files))
        }
        Some(interpreter) => {
            let modules =
                if is_perl(&interpreter) { perl_modules(&interpreter, &path)? } else { Vec::new() };
            Ok([vec![path.clone()], files_of(settings, &interpreter)?, modules].concat())
        }
    })
}

/// The names of a program's files are no part of the key, since they change nothing that it does.
pub fn add(settings: &LauncherSettings, key: &mut Key, program: &Path) -> Result<()> {
    let files = files_of(settings, program)?;
    ensure!(
        interpreter_of(&files[0])?.is_none_or(|interpreter| is_perl(&interpreter)),
        "{} is a script that may run any program",
        paths::name_of(program)
    );
    files.iter().try_for_each(|file| key.file(file).map(drop))
}

fn is_perl(interpreter: &Path) -> bool {
    paths::name_of(interpreter).starts_with("perl")
}

fn helpers_of(program: &Path) -> Vec<PathBuf> {
    let rows = HELPERS.iter().filter(|(name, _)| paths::name_of(program).starts_with(name));
    let find = |name: &&str| {
        let beside = program.with_file_name(name);
        if beside.exists() { Some(beside) } else { host::find(name) }
    };
    rows.flat_map(|(_, helpers)| *helpers).filter_map(find).collect()
}

fn interpreter_of(program: &Path) -> Result<Option<PathBuf>> {
    let mut start = Vec::new();
    std::fs::File::open(program)?.take(256).read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start);
    let Some(line) = start.strip_prefix("#!").and_then(|rest| rest.lines().next()) else {
        return Ok(None);
    };
    let is_env =
        |word: &&str| word.ends_with("/env") || word.starts_with('-') || word.contains('=');
    Ok(line.split_whitespace().find(|word| !is_env(word)).map(PathBuf::from))
}

/// The libraries that the loader finds with `variables` added to the environment. A static program has none.
pub fn libraries_of(program: &Path, variables: &[(&str, &str)]) -> Result<Vec<PathBuf>> {
    let mut ldd = Command::new("ldd");
    // A program's `$ORIGIN` is where it really lies, and ldd would take a link's place.
    ldd.arg(program.canonicalize()?).envs(variables.iter().copied()).env("LC_ALL", "C");
    let done = call::capture(&mut ldd)?;
    let listed = String::from_utf8_lossy(&done.stdout);
    let is_static = String::from_utf8_lossy(&done.stderr).contains("not a dynamic executable");
    ensure!(
        (done.status.success() || is_static) && !listed.contains("=> not found"),
        "ldd cannot tell what {} loads",
        program.display()
    );
    let named = listed.lines().filter_map(|line| line.rsplit_once(" (0x"));
    let named = named.filter_map(|(start, _)| start.rsplit(" => ").next()).map(str::trim);
    Ok(named.filter(|name| name.contains('/')).map(PathBuf::from).collect())
}

fn perl_modules(perl: &Path, script: &Path) -> Result<Vec<PathBuf>> {
    let done = call::capture(Command::new(perl).args([LIST_MODULES, "-c"]).arg(script))?;
    ensure!(done.status.success(), "Perl cannot tell what {} loads", script.display());
    let listed = String::from_utf8_lossy(&done.stdout);
    let mut modules: Vec<PathBuf> = listed.lines().map(PathBuf::from).collect();
    modules.retain(|module| module.is_file());
    modules.sort();
    Ok(modules)
}
