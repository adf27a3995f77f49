//! An install that was cut short is mended by the next run, with uv and with pip.

use crate::support::{Run, Sandbox};

const TEST: &str = "test fbgemm --env disk/env --source repo";
const JOURNAL: &str = "disk/env/xtask-install.json";
const HALF_MADE: &str = "clearing the half-made leaf 1";
const FETCHED: &str = "installing leaf 1 again";

/// An environment whose tests import `trunk`, which needs `leaf`. All wheels are local.
struct Machine {
    sandbox: Sandbox,
    installer: &'static str,
}

fn with_each_installer(test: impl Fn(&Machine)) {
    ["uv", "pip"].into_iter().for_each(|installer| test(&Machine::new(installer)));
}

impl Machine {
    fn new(installer: &'static str) -> Machine {
        let sandbox = Sandbox::python().with_fixture("fbgemm", "repo");
        let sandbox = sandbox.with_small_disk("disk", "200m");
        let (wheels, cache) = (sandbox.path("wheels"), sandbox.top.join("uv"));
        let mut sandbox = sandbox
            .with("PIP_NO_INDEX", "1")
            .with("PIP_FIND_LINKS", &wheels)
            .with("UV_FIND_LINKS", &wheels)
            .with("UV_OFFLINE", "1")
            .with("UV_CACHE_DIR", cache)
            // Damage to a linked file would reach uv's cache.
            .with("UV_LINK_MODE", "copy");
        sandbox.write("repo/fbgemm_gpu/requirements.txt", "trunk");
        sandbox.write("repo/fbgemm_gpu/test/common.py", "import leaf, trunk");
        for version in ["1", "2"] {
            let entry_points = format!("leaf-{version}.dist-info/entry_points.txt");
            let files = [
                ("_leaf/__init__.py", "from . import core"),
                ("_leaf/core.py", "is_whole = True"),
                ("leaf/__init__.py", "import _leaf\nassert _leaf.core.is_whole"),
                (&format!("leaf/only_in_{version}.py"), ""),
                (&entry_points, "[console_scripts]\nleaf = leaf:main"),
            ];
            sandbox.wheel("wheels", "leaf", version, &files);
        }
        sandbox.wheel_needing("wheels", "trunk", "leaf", &[("trunk.py", "import leaf")]);
        sandbox.wheel("wheels", "expecttest", "1", &[("expecttest.py", "")]);
        sandbox.pretending_pytest_wheel("wheels", "import trunk");
        sandbox.torch_wheel("wheels", "2.13.0", "");
        sandbox.pretending_fbgemm_wheel("wheels", "1.8.0", "cpu");
        if installer == "pip" {
            sandbox = sandbox.without(&["uv"]);
            sandbox.sh("python3 -m venv disk/env");
        } else {
            sandbox.sh("uv venv -q disk/env");
        }
        let machine = Machine { sandbox, installer };
        machine.install("torch fbgemm_gpu pytest expecttest trunk leaf==1");
        machine.sandbox.sh("cp -a disk/env sound; ln -s disk/env/lib/python*/site-packages site");
        machine
    }

    fn install(&self, arguments: &str) {
        self.sandbox.sh(&match self.installer {
            "uv" => format!("uv pip install -q --no-index --python disk/env {arguments}"),
            _ => format!("disk/env/bin/python -m pip install -q {arguments}"),
        });
    }

    /// Starts from the sound environment, and runs `line` in its site-packages.
    fn damage(&self, line: &str) -> &Machine {
        // A wheel's own RECORD, which stands until the installer's last step, lists no INSTALLER.
        let unfinish =
            "unfinish() { rm $1*-info/INSTALLER; sed -i '/INSTALLER/d' $1*-info/RECORD; }";
        self.sandbox
            .sh(&format!("rm -rf disk/env; cp -a sound disk/env; cd -P site; {unfinish}; {line}"));
        self
    }

    /// Kills the tool once it starts the installer, which leaves the journal and nothing else.
    fn kill_at_the_installer(&self) -> &Machine {
        const REQUIREMENTS: &str = "repo/fbgemm_gpu/requirements.txt";
        let before = self.sandbox.read(REQUIREMENTS);
        let kill = r#"case "$*" in *--dry-run*) ;; *) kill -KILL $PPID ;; esac"#;
        self.sandbox.script("disk/env/bin/uv", kill).write(REQUIREMENTS, "leaf==9");
        self.sandbox.xtask(TEST).exits(-libc::SIGKILL);
        self.sandbox.write(REQUIREMENTS, before).sh("rm disk/env/bin/uv");
        self
    }

    fn in_site(&self, line: &str) -> String {
        self.sandbox.sh(&format!("cd -P site; {line}"))
    }

    fn listing(&self) -> String {
        self.in_site("find . -type f -not -name '*.pyc' -printf '%p %s %T@\\n' | sort")
    }

    #[track_caller]
    fn mends(&self, says: &str) -> Run {
        let run = self.sandbox.xtask(TEST).succeeds().says(says);
        self.in_site("test -x ../../../bin/leaf; grep -q INSTALLER leaf-*-info/RECORD");
        assert_eq!(self.in_site("find . -name '~*' -o -name 'leaf-*' | wc -l"), "1");
        assert!(!self.sandbox.has(JOURNAL));
        run
    }
}

#[test]
fn what_a_cut_left_is_mended_with_no_journal() {
    with_each_installer(|machine| {
        for (damage, says) in [
            ("rm -r leaf _leaf leaf-1.dist-info/*", HALF_MADE),
            ("unfinish leaf; rm leaf-1.dist-info/METADATA", HALF_MADE),
            ("unfinish leaf; truncate -s 25 leaf-1.dist-info/METADATA", HALF_MADE),
            ("unfinish leaf; rm -r _leaf leaf-1.dist-info/RECORD", HALF_MADE),
            ("truncate -s 100 leaf-1.dist-info/RECORD", HALF_MADE),
            ("unfinish leaf; rm _leaf/core.py", HALF_MADE),
            ("unfinish leaf; truncate -s 3 _leaf/core.py", HALF_MADE),
            ("unfinish leaf; rm ../../../bin/leaf", FETCHED),
            ("unfinish leaf; chmod -x ../../../bin/leaf", FETCHED),
            // The old version was on its way out.
            ("rm ../../../bin/leaf _leaf/__init__.py", FETCHED),
            ("mv _leaf '~leaf'; mv leaf-1.dist-info '~eaf-1.dist-info'", FETCHED),
            ("mv leaf '~-af'", FETCHED),
            ("cp -r leaf '~eaf'; mkdir '~eaf-0.dist-info'", "which pip left behind"),
        ] {
            println!("{}: {damage}", machine.installer);
            machine.damage(damage).mends(says);
        }
        machine.sandbox.xtask(TEST).succeeds().never_says("cut short").never_says("left behind");
    });
}

#[test]
fn a_disk_that_fills_during_an_upgrade_is_mended_once_there_is_room() {
    for installer in ["uv", "pip"] {
        let sandbox = Machine::new(installer).sandbox;
        let filler = "#".repeat(100_000);
        let files = [("leaf/__init__.py", "from . import large"), ("leaf/large.py", &filler)];
        sandbox.wheel("wheels", "leaf", "3", &files);
        sandbox.write("repo/fbgemm_gpu/requirements.txt", "leaf==3").write("attempt.sh", format!(
            "cp -a sound disk/env\n\
             mount --options-mode ignore -o remount,size=$(($(df -k --output=used disk | tail -1) + 32))k disk\n\
             if $XTASK {TEST}; then echo 'it fitted'; exit 1; fi\n\
             mount --options-mode ignore -o remount,size=200m disk\n\
             $XTASK {TEST}\n\
             test $(wc -c < site/leaf/large.py) = 100000\n\
             test \"$(cd site; ls -d *eaf*)\" = \"$(printf 'leaf\\nleaf-3.dist-info')\"\n\
             test ! -e {JOURNAL}"
        ));
        let run = sandbox.bash("on_small_disk '. attempt.sh'").succeeds().says("No space left");
        // pip undoes a failed upgrade by itself.
        assert!(installer == "pip" || run.output().contains("cut short"), "{}", run.output());
    }
}

#[test]
fn the_journal_tells_of_what_left_no_trace() {
    with_each_installer(|machine| {
        for (damage, says) in [
            ("rm -r leaf _leaf leaf-1.dist-info", FETCHED),
            ("rm ../../../bin/leaf", FETCHED),
            ("rm -r _leaf; find leaf-1.dist-info/* -not -name METADATA -delete", HALF_MADE),
        ] {
            machine.damage("true").kill_at_the_installer().in_site(damage);
            machine.mends(says);
        }

        // `install` runs no installer on the environment, so only the mend can bring `leaf`.
        machine.damage("rm -r trunk* leaf* _leaf").kill_at_the_installer();
        machine.install("--no-deps trunk");
        machine.sandbox.sh("$XTASK install fbgemm wheel wheels/fbgemm* --env disk/env");
        machine.sandbox.sh("disk/env/bin/python -c 'import trunk'");
    });
}

#[test]
fn an_upgrade_that_lost_the_old_record_keeps_no_file_of_the_old_version() {
    with_each_installer(|machine| {
        machine.sandbox.write("repo/fbgemm_gpu/requirements.txt", "leaf==2");
        // First `trunk` asks for it, and then only the checkout does.
        for change in ["true", "sed -i /Requires/d trunk-1.dist-info/METADATA"] {
            machine.damage("rm -r _leaf leaf-1.dist-info/{INSTALLER,METADATA,RECORD}");
            machine.in_site(change);
            machine.mends(HALF_MADE);
            assert_eq!(machine.in_site("ls leaf/only*"), "leaf/only_in_2.py");
        }
    });
}

#[test]
fn a_mend_that_is_killed_is_taken_up_again_and_a_dry_run_only_tells_of_it() {
    with_each_installer(|machine| {
        let sandbox = &machine.sandbox;
        machine.damage("unfinish leaf; rm _leaf/core.py");
        let before = sandbox.snapshot();
        sandbox.xtask(&format!("{TEST} --dry-run")).succeeds().says(HALF_MADE);
        assert_eq!(sandbox.snapshot(), before);

        machine.kill_at_the_installer();
        assert!(!sandbox.has("site/leaf-1.dist-info"));
        machine.mends(FETCHED);
    });
}

#[test]
fn a_failed_resolution_leaves_no_journal_and_a_newer_journal_is_refused() {
    with_each_installer(|Machine { sandbox, .. }| {
        sandbox.write("repo/fbgemm_gpu/requirements.txt", "leaf==9");
        sandbox.xtask(TEST).exits(1);
        assert!(!sandbox.has(JOURNAL));
        sandbox.write(JOURNAL, r#"{"format": 2}"#).xtask(TEST).refuses("has format 2");
    });
}

#[test]
fn what_the_user_made_or_changed_is_left_alone_also_after_a_cut() {
    with_each_installer(|machine| {
        let sandbox = &machine.sandbox;
        let names = ["edited", "pruned", "unzipped", "condas", "relabelled", "editable", "both"];
        for name in names {
            let (first, last) = (format!("_{name}/a.py"), format!("_{name}/z.py"));
            sandbox.wheel("wheels", name, "1", &[(&first, "a = 1"), (&last, "z = 1")]);
        }
        machine.install(&names.join(" "));
        machine.in_site(
            r#"echo > _edited/a.py; rm _pruned/z.py
            rm unzipped-1.dist-info/INSTALLER
            printf '[console_scripts]\nu = u:u' > unzipped-1.dist-info/entry_points.txt
            rm _both/a.py; echo 'z = 22' > _both/z.py
            rm _relabelled/a.py; echo conda > relabelled-1.dist-info/INSTALLER
            rm _editable/a.py
            echo '{"url": "file:///src", "dir_info": {"editable": true}}' > editable-1.dist-info/direct_url.json
            rm _condas/a.py condas-1.dist-info/INSTALLER; mkdir ../../../conda-meta
            echo '{"files": ["lib/site-packages/condas-1.dist-info/METADATA"]}' > ../../../conda-meta/condas.json
            mkdir old-1.egg-info claimed-1.dist-info '~notes'; touch '~notes/mine'
            printf 'Metadata-Version: 1.1\nName: old\nVersion: 1\n' > old-1.egg-info/PKG-INFO
            printf 'Metadata-Version: 2.1\nName: claimed\nVersion: 1\n' > claimed-1.dist-info/METADATA"#,
        );
        let before = machine.listing();
        let run = sandbox.xtask(TEST).succeeds().never_says("cut short");
        run.says("both 1 looks half-installed").says("claimed 1 looks half-installed");
        machine.kill_at_the_installer();
        sandbox.xtask(TEST).succeeds().never_says("cut short");
        assert_eq!(machine.listing(), before);
    });
}

#[test]
fn torch_is_never_replaced() {
    with_each_installer(|machine| {
        let before = machine.damage("unfinish torch; rm torch-*-info/METADATA").listing();
        machine.sandbox.xtask(TEST).refuses("torch 2.13.0 is half-installed");
        assert_eq!(machine.listing(), before);

        let before = machine.damage("unfinish torch; rm torch/distributed.py").listing();
        machine.sandbox.xtask(TEST).exits(1).says("never replaces torch");
        assert_eq!(machine.listing(), before);

        machine.damage("mkdir torch-2.3.0.dist-info; touch torch-2.3.0.dist-info/REQUESTED");
        machine.sandbox.xtask(TEST).succeeds().never_says("installing torch");
    });
}

#[test]
fn a_package_that_the_index_lacks_or_that_nothing_asks_for_stops_no_run() {
    with_each_installer(|machine| {
        let sandbox = &machine.sandbox;
        sandbox.wheel("wheels", "private", "1", &[("private.py", "")]);
        let rare = sandbox.wheel("wheels", "rare", "1", &[("rare/only_copy.py", "")]);
        machine.install("rare");
        sandbox.sh(&format!("rm {rare}"));
        machine.in_site("mv rare '~are'; mv rare-1.dist-info '~are-1.dist-info'");
        sandbox.wheel("wheels", "removed", "1", &[("removed.py", "")]);
        machine.install("removed");
        machine.in_site("rm removed.py; mv removed-1.dist-info '~emoved-1.dist-info'");
        machine.in_site("mkdir private-1.dist-info condas-1.dist-info; echo conda > condas-1.dist-info/INSTALLER");
        let run = sandbox.xtask(TEST).succeeds();
        run.says("rare 1 is not whole").says("clearing the half-made private 1");
        assert!(sandbox.has("site/~are/only_copy.py") && !sandbox.has("site/private.py"));
        assert!(sandbox.has("site/condas-1.dist-info") && !sandbox.has("site/removed.py"));
        sandbox.xtask(TEST).succeeds().never_says("cut short");
    });
}

#[test]
fn half_a_staged_fbgemm_is_not_installed() {
    with_each_installer(|machine| {
        machine.damage("mkdir -p .xtask-swap/new/fbgemm_gpu{,-1.8.0.dist-info}");
        machine.sandbox.sh("$XTASK install fbgemm wheel wheels/fbgemm* --env disk/env");
        assert!(!machine.sandbox.has("site/.xtask-swap"));
    });
}

/// The file in `stored-v1` has the first release's format, and must never be edited.
#[test]
fn a_stored_journal_of_format_1_opens_whole() {
    let machine = Machine::new("uv");
    machine.damage("rm -r leaf* _leaf expecttest*");
    machine.sandbox.write(JOURNAL, include_str!("../fixtures/stored-v1/xtask-install.json"));
    machine.mends(FETCHED).says("installing expecttest 1 again").says("private 3 is not whole");
}

#[test]
fn what_cannot_be_read_is_not_taken_for_missing() {
    let machine = Machine::new("uv");
    let half_made = "unfinish leaf; rm leaf/only_in_1.py";
    for (damage, says) in [
        (format!("{half_made}; mkdir -p ../../../conda-meta/leaf.json"), "cannot read"),
        (format!("{half_made}; mkdir leaf-1.dist-info/direct_url.json"), "FBGEMM"),
        (format!("{half_made}; ln -s only_in_1.py leaf/only_in_1.py"), "is left alone"),
        ("mkdir -p '~are-1.dist-info/METADATA'".to_owned(), "cannot read"),
    ] {
        machine.damage(&damage);
        let run = machine.sandbox.xtask(&format!("{TEST} --dry-run"));
        run.says(says).never_says("clearing").never_says(FETCHED);
    }
}
