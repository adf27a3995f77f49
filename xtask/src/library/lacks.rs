//! What a checkout will look for and not find. `doctor` lists all of it, and a build refuses what is certain.

use anyhow::Result;

use crate::base::failure::{Failure, FailureKind};
use crate::base::text::join;
use crate::diagnose::package_cure;

pub struct Lack {
    pub name: &'static str,
    pub problem: String,
    pub cure: String,
    /// Whether the build cannot succeed as it was asked for.
    pub is_certain: bool,
}

impl Lack {
    pub fn of_package(name: &'static str, is_certain: bool) -> Lack {
        let problem = format!("it looks for the CMake package {name}");
        Lack { name, problem, cure: package_cure(name), is_certain }
    }
}

/// Names all that is missing at once, so that one round of installing is enough.
pub fn refuse_certain(mut lacks: Vec<Lack>) -> Result<()> {
    lacks.retain(|lack| lack.is_certain);
    if lacks.is_empty() {
        return Ok(());
    }
    let names = join(lacks.iter().map(|lack| lack.name), ", ");
    let (details, help) = lacks.into_iter().map(|lack| (lack.problem, lack.cure)).unzip();
    let message = format!("this checkout needs what is not here: {names}");
    Err(Failure { kind: FailureKind::Refused, message, details, help }.into())
}
