//! The command line of `build` for a library that is a row.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches};

use super::row::{Switch, SwitchValue};
use crate::base::text::{join, list_items};
use crate::library::TreeFlags;
use crate::testing::TestFilter;
use crate::testing::gpus::GpuWaiver;

#[derive(clap::Args, Default)]
pub struct Flags {
    #[command(flatten)]
    pub tree: TreeFlags,
    #[command(flatten)]
    pub setting: SettingFlags,
    /// Also build the benchmarks, the samples and the tests
    #[arg(long)]
    pub clients: bool,
    /// Also build the tests
    #[arg(long)]
    pub build_tests: bool,
    /// Also build the benchmarks
    #[arg(long)]
    pub build_benchmarks: bool,
    /// Also build the samples
    #[arg(long)]
    pub build_samples: bool,
    /// Build the tests, and run them
    #[arg(long, conflicts_with_all = ["target", "configure_only"])]
    pub test: bool,
    /// The tests to run, as the --filter of the test command takes them
    #[arg(long, value_name = "FILTER", allow_hyphen_values = true, requires = "test")]
    pub test_filter: Option<TestFilter>,
    #[command(flatten)]
    pub waiver: GpuWaiver,
    /// Make packages after building
    #[arg(long, conflicts_with_all = ["target", "configure_only"])]
    pub package: bool,
    /// Make them for ROCm's root and not /opt/rocm, with ROCM_RPATH as the run path
    #[arg(long)]
    pub relocatable: bool,
    /// Make a static library
    #[arg(long = "static")]
    pub static_library: bool,
    /// Instrument with AddressSanitizer
    #[arg(long)]
    pub address_sanitizer: bool,
    /// The library's own switches that were given, each with its value for CMake.
    #[arg(skip)]
    pub switches: Vec<(&'static Switch, String)>,
    /// The build is for the test command or for `--with`.
    #[arg(skip)]
    pub keeps_options: bool,
}

/// The flags that `build` and `test` both have, and RCCL's commands lack.
#[derive(clap::Args, Default)]
pub struct SettingFlags {
    /// Build against this prefix, or this checkout or build tree, which is brought up to date first; may be repeated
    #[arg(long, value_name = "DIR")]
    pub with: Vec<PathBuf>,
    /// One of the checkout's CMake configure presets; its tree is build/preset-NAME
    #[arg(long, value_name = "NAME", value_parser = preset_name, conflicts_with = "debug")]
    pub preset: Option<String>,
}

fn preset_name(typed: &str) -> Result<String, String> {
    match typed.trim() {
        name if name.is_empty() || name.contains('/') => {
            Err("name a preset that has no slash in it".to_owned())
        }
        name => Ok(name.to_owned()),
    }
}

impl Switch {
    pub fn argument(&self) -> Arg {
        let argument = Arg::new(self.flag).long(self.flag).help(self.help);
        match self.value {
            SwitchValue::On => argument.action(ArgAction::SetTrue),
            SwitchValue::Words(known) => {
                argument.value_name("LIST").value_parser(move |typed: &str| words(typed, known))
            }
            SwitchValue::Sizes => argument.value_name("LIST").value_parser(sizes),
            SwitchValue::Directory => argument.value_name("DIR"),
            SwitchValue::Hint => argument
                .value_name("N")
                .value_parser(|typed: &str| typed.parse::<u32>().map(|number| number.to_string())),
        }
    }

    pub fn given(&self, matches: &ArgMatches) -> Option<String> {
        match self.value {
            SwitchValue::On => matches.get_flag(self.flag).then(|| "ON".to_owned()),
            _ => matches.get_one::<String>(self.flag).cloned(),
        }
    }
}

/// Checks a typed list against the `known` words, and spells it as they are spelt.
fn words(typed: &str, known: &[&str]) -> Result<String, String> {
    let spell = |item: &str| {
        let word = known.iter().find(|word| word.eq_ignore_ascii_case(item));
        word.ok_or_else(|| format!("{item:?} is none of {}", known.join(", ")))
    };
    list_items(typed).map(spell).collect::<Result<Vec<_>, _>>().map(|words| join(words, ","))
}

fn sizes(typed: &str) -> Result<String, String> {
    let size = |item: &str| {
        item.parse::<u32>().map_err(|_| format!("{item:?} is no size; write them as in 56,336"))
    };
    list_items(typed).map(size).collect::<Result<Vec<_>, _>>().map(|sizes| join(sizes, ","))
}
