//! Finding the CMake program.

use std::path::Path;

use anyhow::Result;

use crate::host;

/// RHEL and CentOS 7 call a usable CMake `cmake3`.
pub fn program() -> Result<&'static str> {
    match host::find_any(&["cmake", "cmake3"]) {
        Some(_) if host::find("cmake3").is_some() && Path::new("/etc/redhat-release").exists() => {
            Ok("cmake3")
        }
        Some(program) => Ok(program),
        None => host::require("cmake").map(|_| "cmake"),
    }
}
