//! The flags that say which environment and which checkout a command works on.

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct LocationOptions {
    /// A conda environment's name, or the path of one or of a virtualenv [default: the active one]
    #[arg(long, value_name = "NAME|PATH")]
    pub env: Option<String>,
    /// The FBGEMM checkout [default: the current one, else ~/FBGEMM]
    #[arg(long, value_name = "DIR")]
    pub source: Option<PathBuf>,
}
