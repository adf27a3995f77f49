//! The libraries. One gets its row when its real sources have been built with it.

use super::row::{Need, Row, Switch, SwitchValue, Tests};
use crate::library::Library;
use crate::tasks::rocfft::library::{BENCH, ROCFFT};

pub const ROWS: &[Row] = &[
    Row {
        library: Library {
            name: "rccl-tests",
            project: "rccl-tests",
            in_monorepo: "projects/rccl-tests",
        },
        tests: &[],
        benchmarks: &[],
        samples: &[],
        needs: &[Need::of("rccl")],
        has_kernels: true,
        // It adds its programs as tests, and never calls `enable_testing`.
        defaults: &[("CMAKE_TESTING_ENABLED", "ON")],
        ..Row::ANY
    },
    Row {
        library: ROCFFT,
        tests: &["BUILD_CLIENTS_TESTS"],
        benchmarks: &BENCH,
        samples: &["BUILD_CLIENTS_SAMPLES"],
        needs: &[Need::of("hiprand").for_clients().unless_off("USE_HIPRAND")],
        tested_by: Tests::GoogleTest {
            program: "clients/staging/rocfft-test",
            usual_filter: "-*multi_gpu*",
        },
        has_kernels: true,
        installs_in: Some("rocfft-install"),
        switches: ROCFFT_SWITCHES,
        ..Row::ANY
    },
    Row {
        library: Library { name: "hipFFT", project: "hipfft", in_monorepo: "projects/hipfft" },
        tests: &["BUILD_CLIENTS_TESTS"],
        benchmarks: &BENCH,
        samples: &["BUILD_CLIENTS_SAMPLES"],
        needs: &[Need::of("rocfft"), Need::of("hiprand").for_clients().unless_off("USE_HIPRAND")],
        tested_by: Tests::GoogleTest {
            program: "clients/staging/hipfft-test",
            usual_filter: "-*multi_gpu*",
        },
        ..Row::ANY
    },
    Row {
        library: Library { name: "rocRAND", project: "rocrand", in_monorepo: "projects/rocrand" },
        tests: &["BUILD_TEST"],
        benchmarks: &["BUILD_BENCHMARK"],
        samples: &[],
        has_kernels: true,
        ..Row::ANY
    },
    Row {
        library: Library { name: "hipRAND", project: "hiprand", in_monorepo: "projects/hiprand" },
        tests: &["BUILD_TEST"],
        benchmarks: &["BUILD_BENCHMARK"],
        samples: &[],
        needs: &[Need::of("rocrand")],
        ..Row::ANY
    },
    Row {
        library: Library { name: "rocPRIM", project: "rocprim", in_monorepo: "projects/rocprim" },
        tests: &["BUILD_TEST"],
        benchmarks: &["BUILD_BENCHMARK"],
        samples: &["BUILD_EXAMPLE"],
        ..Row::ANY
    },
    Row {
        library: Library { name: "hipCUB", project: "hipcub", in_monorepo: "projects/hipcub" },
        tests: &["BUILD_TEST"],
        benchmarks: &["BUILD_BENCHMARK"],
        samples: &["BUILD_EXAMPLE"],
        needs: &[Need::of("rocprim")],
        ..Row::ANY
    },
    Row {
        library: Library {
            name: "rocThrust",
            project: "rocthrust",
            in_monorepo: "projects/rocthrust",
        },
        tests: &["BUILD_TEST"],
        benchmarks: &["BUILD_BENCHMARKS", "BUILD_BENCHMARK"],
        samples: &["BUILD_EXAMPLES", "BUILD_EXAMPLE"],
        needs: &[Need::of("rocprim")],
        ..Row::ANY
    },
    Row {
        library: Library { name: "hipBLAS", project: "hipblas", in_monorepo: "projects/hipblas" },
        tests: &["BUILD_CLIENTS_TESTS"],
        benchmarks: &["BUILD_CLIENTS_BENCHMARKS"],
        samples: &["BUILD_CLIENTS_SAMPLES"],
        needs: &[
            Need::of("hipblas-common"),
            Need::of("rocblas"),
            Need::of("rocsolver").unless_off("BUILD_WITH_SOLVER"),
        ],
        tested_by: Tests::GoogleTest {
            program: "clients/staging/hipblas-test",
            usual_filter: "-*known_bug*",
        },
        ..Row::ANY
    },
    Row {
        library: Library {
            name: "hipSOLVER",
            project: "hipsolver",
            in_monorepo: "projects/hipsolver",
        },
        tests: &["BUILD_CLIENTS_TESTS"],
        benchmarks: &["BUILD_CLIENTS_BENCHMARKS"],
        samples: &["BUILD_CLIENTS_SAMPLES"],
        needs: &[Need::of("rocblas"), Need::of("rocsolver")],
        tested_by: Tests::GoogleTest {
            program: "clients/staging/hipsolver-test",
            usual_filter: "-*known_bug*",
        },
        ..Row::ANY
    },
    Row {
        library: Library {
            name: "hipSPARSE",
            project: "hipsparse",
            in_monorepo: "projects/hipsparse",
        },
        tests: &["BUILD_CLIENTS_TESTS"],
        benchmarks: &["BUILD_CLIENTS_BENCHMARKS"],
        samples: &["BUILD_CLIENTS_SAMPLES"],
        needs: &[Need::of("rocsparse")],
        tested_by: Tests::GoogleTest {
            program: "clients/staging/hipsparse-test",
            usual_filter: "-*known_bug*",
        },
        ..Row::ANY
    },
    // Any checkout fits this row, so it comes last.
    Row::ANY,
];

const ROCFFT_SWITCHES: &[Switch] = &[
    Switch {
        flag: "tuner",
        options: &["ROCFFT_BUILD_OFFLINE_TUNER"],
        value: SwitchValue::On,
        help: "Build the offline tuner",
    },
    Switch {
        flag: "rm-legacy-include-dir",
        options: &[],
        value: SwitchValue::On,
        help: "Install no headers at their places from before ROCm 5.2 [default]",
    },
    Switch {
        flag: "gen-pattern",
        options: &["GENERATOR_PATTERN"],
        value: SwitchValue::Words(&[
            "none", "pow2", "pow3", "pow5", "pow7", "2D", "large", "small", "all",
        ]),
        help: "Sizes to generate kernels for: none, pow2, pow3, pow5, pow7, 2D, large, small or all",
    },
    Switch {
        flag: "gen-precision",
        options: &["GENERATOR_PRECISION"],
        value: SwitchValue::Words(&["single", "double", "sp", "dp", "all"]),
        help: "Precisions to generate kernels for: single, double or all",
    },
    Switch {
        flag: "manual-small",
        options: &["GENERATOR_MANUAL_SMALL_SIZE"],
        value: SwitchValue::Sizes,
        help: "More small sizes to generate kernels for",
    },
    Switch {
        flag: "manual-large",
        options: &["GENERATOR_MANUAL_LARGE_SIZE"],
        value: SwitchValue::Sizes,
        help: "More large sizes to generate kernels for",
    },
    Switch {
        flag: "solmap-folder",
        options: &["ROCFFT_SOLUTION_MAP_DIR", "SOLUTION_MAP_DATABASE_FOLDER"],
        value: SwitchValue::Directory,
        help: "The solution maps to build into the library",
    },
    Switch {
        flag: "gen-group-num",
        options: &["GENERATOR_GROUP_NUM"],
        value: SwitchValue::Hint,
        help: "How many files the small kernels are spread over",
    },
];
