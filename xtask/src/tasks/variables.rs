//! The variables that steer the libraries when they run.

use crate::library::LibraryVariables;

/// One shell often serves several libraries, so no library's tree is lost to another's variables.
pub const RUN_TIME_VARIABLES: LibraryVariables = LibraryVariables {
    at_run_time: "NCCL_* RCCL_* UT_* ROCFFT_LAYER ROCFFT_LOG_*",
    package_places: "NCCL_ROOT NCCL_DIR RCCL_ROOT RCCL_DIR",
    naming_inputs: "",
};
