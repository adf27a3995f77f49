//! A real Slurm on loopback with the nodes `one` and `two`, of one CPU each, which ends with the test.

use std::net::TcpListener;

use super::{PROJECT, Running, Sandbox, wait_until};

pub struct Slurm {
    _daemons: Vec<Running>,
}

impl Sandbox {
    /// `more` are further lines of slurm.conf.
    pub fn with_slurm(self, more: &str) -> (Sandbox, Slurm) {
        let dir = self.top.join("slurm").display().to_string();
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [controller, one, two] =
            listeners.map(|it| it.local_addr().unwrap().port().to_string());
        let mut settings = self.read(&format!("{PROJECT}/tests/fixtures/slurm.conf")) + more;
        let (user, cpus) = (self.sh("id -un"), "1".to_owned());
        for (name, value) in [
            ("CONTROLLER", &controller),
            ("ONE", &one),
            ("TWO", &two),
            ("USER", &user),
            ("DIR", &dir),
            ("CPUS", &cpus),
        ] {
            settings = settings.replace(&format!("@{name}@"), value);
        }
        self.write("../slurm/slurm.conf", settings);
        let sandbox = self.with("SLURM_CONF", format!("{dir}/slurm.conf"));
        sandbox.sh("cd ../slurm; mkdir state spool-one spool-two; head -c 128 /dev/urandom > key; chmod 600 key");
        let start = |line: &str| {
            Running::start(
                sandbox.command("sh").args(["-c", &format!("PATH=$PATH:/usr/sbin exec {line}")]),
            )
        };
        let mut daemons = vec![start(&format!(
            "munged -F -f --key-file={dir}/key --socket={dir}/munge.socket \
             --pid-file={dir}/munge.pid --seed-file={dir}/seed"
        ))];
        let is_up = |daemons: &[Running], is_ready: &dyn Fn() -> bool| {
            wait_until("Slurm to start", || {
                daemons.iter().for_each(|daemon| {
                    assert!(
                        !daemon.has_ended(),
                        "scripts/test.sh installs Slurm: {}",
                        daemon.output_so_far()
                    )
                });
                is_ready()
            });
        };
        is_up(&daemons, &|| sandbox.has("../slurm/munge.socket"));
        daemons.extend(["slurmctld -D", "slurmd -D -N one", "slurmd -D -N two"].map(start));
        is_up(&daemons, &|| sandbox.bash("sinfo -h -o %t").stdout.trim() == "idle");
        (sandbox, Slurm { _daemons: daemons })
    }
}
