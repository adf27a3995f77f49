//! The `build` and the `test` command that each row gets.

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{ArgMatches, Args, Command, FromArgMatches, Subcommand};

use super::definitions::SANITIZER;
use super::flags::{Flags, SettingFlags};
use super::plan::{Request, require_gpu};
use super::row::{Row, Tests};
use super::rows::ROWS;
use super::test::RowTests;
use super::with;
use crate::base::text::list_items;
use crate::cmake::{Cache, is_true};
use crate::exec::{Executor, Lock};
use crate::library::{TestCommand, WorkingTree};
use crate::rocm::Rocm;
use crate::rocm::gpu::{GpuTargets, TARGET_VARIABLES};
use crate::testing::TestFlags;
use crate::testing::gpus::GpuWaiver;

/// One row's command, with its options.
pub struct ForRow<T> {
    row: &'static Row,
    options: T,
}

pub trait RowOptions: Args {
    /// Adds what the row contributes to the command.
    fn describe(command: Command, row: &Row) -> Command;
    /// Takes what clap's own reading has left out.
    fn complete(&mut self, row: &'static Row, matches: &ArgMatches);
}

fn row_named(name: &str) -> Option<&'static Row> {
    ROWS.iter().find(|row| row.library.project == name)
}

impl<T: RowOptions> FromArgMatches for ForRow<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let chosen =
            matches.subcommand().and_then(|(name, matches)| Some((row_named(name)?, matches)));
        let (row, matches) =
            chosen.ok_or_else(|| clap::Error::new(ErrorKind::MissingSubcommand))?;
        let mut options = T::from_arg_matches(matches)?;
        options.complete(row, matches);
        Ok(ForRow { row, options })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|parsed| *self = parsed)
    }
}

impl<T: RowOptions> Subcommand for ForRow<T> {
    fn augment_subcommands(parent: Command) -> Command {
        parent.subcommands(
            ROWS.iter()
                .map(|row| T::describe(T::augment_args(Command::new(row.library.project)), row)),
        )
    }

    fn augment_subcommands_for_update(parent: Command) -> Command {
        Self::augment_subcommands(parent)
    }

    fn has_subcommand(name: &str) -> bool {
        row_named(name).is_some()
    }
}

impl RowOptions for Flags {
    fn describe(command: Command, row: &Row) -> Command {
        let (name, start) =
            (row.library.name, format!("cargo xtask build {}", row.library.project));
        let mut examples = format!(
            "Examples:\n  {start} --gpu-targets mi300x --ninja\n  {start} --incremental --test"
        );
        if let Some(need) = row.needs.iter().find(|need| !need.is_for_clients) {
            examples += &format!("\n  {start} --with ~/{}", need.package);
        }
        let command =
            command.about(format!("Build, install, package and test {name}")).after_help(examples);
        let command = command.args(row.switches.iter().map(|switch| switch.argument()));
        match row.installs_in {
            Some(dir) => command.mut_arg("prefix", |prefix| {
                prefix.help(format!("Install here [default: {dir} in the build directory]"))
            }),
            None => command,
        }
    }

    fn complete(&mut self, row: &'static Row, matches: &ArgMatches) {
        self.tree.preset = self.setting.preset.clone();
        self.switches = row
            .switches
            .iter()
            .filter_map(|switch| Some((switch, switch.given(matches)?)))
            .collect();
    }
}

#[derive(Args)]
pub struct TestOptions {
    #[command(flatten)]
    setting: SettingFlags,
    #[command(flatten)]
    command: TestCommand,
    /// Run the tests that have this CTest label, such as quick; may be repeated
    #[arg(long, value_name = "LABEL", help_heading = "Testing")]
    label: Vec<String>,
}

impl RowOptions for TestOptions {
    fn describe(command: Command, row: &Row) -> Command {
        let (name, start) = (row.library.name, format!("cargo xtask test {}", row.library.project));
        let how = match row.tested_by {
            Tests::CTest => "CTest runs the tests.".to_owned(),
            Tests::GoogleTest { program, usual_filter } => {
                format!("It runs {program}, by default with the filter {usual_filter}.")
            }
        };
        command
            .about(format!("Bring the build of {name} up to date, with the options that it had, and run its tests"))
            .after_help(format!("{how}\n\nExamples:\n  {start} --list\n  {start} --last-failed\n  {start} --shard 1/4 --junit results.xml"))
            .mut_arg("no_build", |flag| flag.conflicts_with("with"))
    }

    fn complete(&mut self, _: &'static Row, _: &ArgMatches) {
        self.command.preset = self.setting.preset.clone();
        self.command.testing.labels =
            self.label.iter().flat_map(|list| list_items(list)).map(str::to_owned).collect();
    }
}

fn build(
    exec: &Executor,
    request: &Request,
    tests_to_run: Option<GpuWaiver>,
) -> Result<(WorkingTree, Lock)> {
    let plan = || {
        request.plan(exec, tests_to_run, |context, gpus| with::supply(exec, request, context, gpus))
    };
    let (working_tree, lock) = WorkingTree::enter(exec, plan)?;
    working_tree.build(exec)?;
    Ok((working_tree, lock))
}

impl ForRow<Flags> {
    pub fn run(&self, exec: &Executor) -> Result<()> {
        let (row, flags) = (self.row, &self.options);
        let source = &row.library.checkout(flags.tree.source.as_deref())?;
        let testing = TestFlags { filter: flags.test_filter.clone(), ..TestFlags::default() };
        let tests =
            flags.test.then(|| RowTests::resolve(exec, row, source, &testing)).transpose()?;
        let (built, _lock) =
            build(exec, &with::request(row, flags, source)?, flags.test.then_some(flags.waiver))?;
        let (dir, is_sanitized) = (&built.tree.dir, built.tree.options.is_on(SANITIZER));
        tests.map_or(Ok(()), |tests| tests.run(exec, dir, is_sanitized, flags.tree.build.verbose))
    }
}

impl ForRow<TestOptions> {
    pub fn run(&self, exec: &Executor) -> Result<()> {
        let (row, TestOptions { command, setting, .. }) = (self.row, &self.options);
        let source = &row.library.checkout(command.source.as_deref())?;
        let tests = RowTests::resolve(exec, row, source, &command.testing)?;
        let tests_to_run = (!tests.flags.list).then_some(tests.flags.waiver);
        let (is_sanitized, _lock) = if command.no_build {
            let has_gpu = |cache: &Cache| {
                let Some(waiver) = tests_to_run else { return Ok(()) };
                let built_for = GpuTargets::in_definition(
                    TARGET_VARIABLES.into_iter().find_map(|name| cache.value(name)),
                );
                require_gpu(exec, row, Rocm::find_if_usable(exec)?.as_ref(), &built_for, waiver)
            };
            let (cache, lock) = command.enter_built_tree(exec, source, has_gpu)?;
            (cache.value(SANITIZER).is_some_and(is_true), lock)
        } else {
            let flags = &Flags {
                tree: command.tree_flags(exec, source)?,
                setting: SettingFlags { with: setting.with.clone(), preset: None },
                test: true,
                keeps_options: true,
                ..Flags::default()
            };
            let (built, lock) = build(exec, &with::request(row, flags, source)?, tests_to_run)?;
            (built.tree.options.is_on(SANITIZER), lock)
        };
        tests.run(exec, &command.dir(source), is_sanitized, command.build.verbose)
    }
}
