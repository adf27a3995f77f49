//! Building a part of a library, or several trees of it.

use crate::deletion::refuses_untouched;
use crate::rccl::checkout_that_runs;
use crate::support::Sandbox;

#[test]
fn trees_stand_side_by_side_and_neither_disturbs_the_other() {
    let rccl = Sandbox::rccl();
    let build = |gpu: &str| {
        let line = format!("build rccl --incremental --build-dir build/{gpu} --gpu-targets {gpu}");
        rccl.xtask(&line).succeeds()
    };
    for gpu in ["gfx90a", "gfx906"] {
        build(gpu);
        assert_eq!(rccl.device_code(&format!("build/{gpu}/release/librccl.so")), [gpu]);
    }
    build("gfx90a").never_says("Configuring done").never_says("Building");
}

#[test]
fn one_target_or_none_is_built_and_the_rest_can_follow() {
    for generator in ["", "--ninja"] {
        let rccl = Sandbox::rccl();
        let build = |more| rccl.xtask(&format!("build rccl -t --incremental {generator} {more}"));
        let made = || {
            ["librccl.so", "test/rccl-UnitTests"].map(|it| rccl.has(&format!("build/release/{it}")))
        };
        build("--configure-only").succeeds().never_says("==> compile");
        assert_eq!(made(), [false, false]);
        build("--target rccl").succeeds().never_says("Configuring done");
        assert_eq!(made(), [true, false]);
        build("--target rcl").exits(1).says("did you mean");
        build("--target CMakeFiles").exits(1);
        build("").succeeds();
        assert_eq!(made(), [true, true]);
    }
}

mod quick {
    use super::*;

    #[test]
    fn a_plain_definition_is_one_word_and_the_last_one_wins() {
        let rccl = checkout_that_runs("true");
        rccl.write("xtask.toml", "[defaults]\n\"build rccl\" = \"-DA=default\"");
        rccl.xtask("build rccl --dry-run --cmake-options -DA=1 '-DA=x y; $z' -D B=2")
            .succeeds()
            .prints("-DA=default -DA=1 '-DA=x y; $z' -DB=2 ");
        rccl.xtask("build rccl -DA").refuses("write -DNAME=VALUE");
        for default in ["-DCMAKE_INSTALL_PREFIX=/opt", "--target rccl", "--configure-only"] {
            rccl.write("xtask.toml", format!("[defaults]\n\"build rccl\" = \"{default}\""));
            rccl.xtask("build rccl").refuses("cannot be a default");
        }
    }

    #[test]
    fn a_part_of_a_build_is_never_installed_packaged_or_tested() {
        let rccl = checkout_that_runs("true");
        for (flags, cause) in [
            ("--target work -i", "the whole build"),
            ("--configure-only -r", "the whole build"),
            ("--target work --prefix out", "--prefix"),
            ("--target install", "a flag of its own"),
            ("--target install/strip", "a flag of its own"),
            ("--target A=1", "CMake's targets"),
            ("--build-dir other --time-trace", "--timings"),
        ] {
            refuses_untouched(&rccl, &format!("$XTASK build rccl {flags}"), cause);
        }
        let rocfft = Sandbox::new().with_fixture("rocfft", ".");
        rocfft.xtask("build rocfft --target rocfft --package").refuses("--package");
        let run = rocfft.xtask("build rocfft --target rocfft --dry-run").succeeds();
        run.prints(" rocfft)").never_says(" install)");
    }
}
